import { WARN_AT } from "../guest/protocol.ts";

/** The clocks are read at least this often while they run. */
const TICK_MS = 1000;
/** A longer gap between two readings means that the machine or this process was suspended, which does not count. */
const MAX_GAP_MS = 1.5 * TICK_MS;

export type Alarm = "inactive" | "timeout" | "time_low";

/** A run's two clocks. Both stand still while the watchdog is paused, as it is at first. */
export class Watchdog {
  readonly #quietMs: number;
  readonly #totalMs: number;
  readonly #onAlarm: (alarm: Alarm) => void;
  /** The time until which each silence is expected, by what causes it. */
  readonly #excuses = new Map<string, number>();
  readonly #raised = new Set<Alarm>();
  #elapsedMs = 0;
  #readAt = 0;
  /** Absent until the child is expected to speak. */
  #lastOutput: number | undefined;
  #state: "paused" | "running" | "stopped" = "paused";
  #timer: NodeJS.Timeout | undefined;

  constructor(limits: { inactivityTimeout?: number; timeout?: number }, onAlarm: (alarm: Alarm) => void) {
    this.#quietMs = (limits.inactivityTimeout ?? Number.POSITIVE_INFINITY) * 1000;
    this.#totalMs = (limits.timeout ?? Number.POSITIVE_INFINITY) * 1000;
    this.#onAlarm = onAlarm;
  }

  /** Starts or restarts the inactivity clock. It is cheap enough to call for every chunk of output. */
  touch(): void {
    this.#lastOutput = this.#now();
  }

  /** Silence is no inactivity for the next `ms`, or until the excuse of this `id` is ended with 0. */
  excuse(id: string, ms: number): void {
    if (ms > 0) this.#excuses.set(id, this.#now() + ms);
    else this.#excuses.delete(id);
  }

  setPaused(paused: boolean): void {
    if (this.#state !== "stopped") this.#setState(paused ? "paused" : "running");
  }

  stop(): void {
    this.#setState("stopped");
  }

  #setState(state: "paused" | "running" | "stopped"): void {
    this.#now();
    this.#state = state;
    this.#arm();
  }

  #now(): number {
    const time = performance.now();
    if (this.#state === "running") this.#elapsedMs += Math.min(time - this.#readAt, MAX_GAP_MS);
    this.#readAt = time;
    return this.#elapsedMs;
  }

  /** When each alarm that has not been raised is due. */
  #deadlines(): [Alarm, number][] {
    const quietSince = Math.max(this.#lastOutput ?? Number.POSITIVE_INFINITY, ...this.#excuses.values());
    const all = { time_low: this.#totalMs * WARN_AT, timeout: this.#totalMs, inactive: quietSince + this.#quietMs };
    return (Object.entries(all) as [Alarm, number][]).filter(([alarm]) => !this.#raised.has(alarm));
  }

  #arm(): void {
    clearTimeout(this.#timer);
    if (this.#state !== "running" || !Number.isFinite(Math.min(this.#quietMs, this.#totalMs))) return;
    const wait = Math.min(TICK_MS, ...this.#deadlines().map(([, due]) => due - this.#now()));
    // Timers fire before waiting output is read. If this process was the stalled one, the child is not to blame.
    this.#timer = setTimeout(() => setImmediate(() => this.#check()), Math.max(wait, 1));
  }

  #check(): void {
    for (const [alarm, due] of this.#deadlines()) {
      if (due > this.#now() || this.#state !== "running") continue;
      this.#raised.add(alarm);
      this.#onAlarm(alarm);
    }
    this.#arm();
  }
}
