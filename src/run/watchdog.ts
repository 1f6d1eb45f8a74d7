import { WARN_AT } from "../guest/protocol.ts";

const MAX_DELAY_MS = 2 ** 31 - 1;

export type Alarm = "inactive" | "timeout" | "time_low";

/** A run's two clocks. Both stand still while it is paused, as it is at first. */
export class Watchdog {
  readonly #quietMs: number;
  readonly #onAlarm: (alarm: Alarm) => void;
  /** When each alarm is due, on a clock that leaves out pauses. */
  readonly #due = new Map<Alarm, number>();
  #timer: NodeJS.Timeout | undefined;
  #pausedAt: number | undefined = performance.now();
  #pausedMs = 0;
  #isStopped = false;

  constructor(limits: { inactivityTimeout?: number; timeout?: number }, onAlarm: (alarm: Alarm) => void) {
    this.#quietMs = (limits.inactivityTimeout ?? Number.POSITIVE_INFINITY) * 1000;
    this.#onAlarm = onAlarm;
    const totalMs = (limits.timeout ?? Number.POSITIVE_INFINITY) * 1000;
    this.#due.set("time_low", this.#now + totalMs * WARN_AT).set("timeout", this.#now + totalMs);
  }

  /** Starts or restarts the inactivity clock, `excusedMs` from now. It is cheap enough to call for every chunk. */
  touch(excusedMs = 0): void {
    const due = this.#due.get("inactive");
    this.#due.set("inactive", Math.max(due ?? 0, this.#now + excusedMs + this.#quietMs));
    if (due === undefined) this.#arm();
  }

  setPaused(paused: boolean): void {
    if (this.#isStopped || paused === (this.#pausedAt !== undefined)) return;
    this.#pausedMs += performance.now() - (this.#pausedAt ?? performance.now());
    this.#pausedAt = paused ? performance.now() : undefined;
    this.#arm();
  }

  stop(): void {
    this.setPaused(true);
    this.#isStopped = true;
  }

  get #now(): number {
    return (this.#pausedAt ?? performance.now()) - this.#pausedMs;
  }

  #arm(): void {
    clearTimeout(this.#timer);
    const wait = Math.min(...this.#due.values()) - this.#now;
    if (this.#pausedAt !== undefined || !Number.isFinite(wait)) return;
    // Timers fire before waiting output is read. If this process was the stalled one, the child is not to blame.
    this.#timer = setTimeout(() => setImmediate(() => this.#check()), Math.min(Math.max(wait, 1), MAX_DELAY_MS));
  }

  #check(): void {
    for (const [alarm, due] of this.#due) {
      if (due > this.#now || this.#pausedAt !== undefined) continue;
      this.#due.delete(alarm);
      this.#onAlarm(alarm);
    }
    this.#arm();
  }
}
