import { type Child, type ChildRecord, type Dialog, LOCKED_OUT } from "../child/child.ts";
import { messageOf } from "../errors.ts";
import { labelOf } from "../plan/call.ts";
import type { Plan, Refusal } from "../plan/plan.ts";
import type { HeadStart } from "../supervisor/early-start.ts";
import type { Ready, RunLease } from "../supervisor/lease.ts";
import { clip, oneLine } from "../text.ts";
import { type Answer, Dialogs } from "./dialogs.ts";
import { addStep, advance, type Spend, spendOf } from "./progress.ts";
import { PromptTracker } from "./prompt-tracker.ts";
import { activityOf, type Outcome, type Snapshot } from "./snapshot.ts";
import { type Alarm, Watchdog } from "./watchdog.ts";

export interface RunOptions {
  id: string;
  background: boolean;
  /** The prompt, when it is not known yet. The run stays queued until then, and is skipped on undefined. */
  prompt?: Promise<string | undefined>;
  /** Stops the run, once it has its prompt. */
  signal?: AbortSignal;
}

/** What a run needs from its supervisor. */
export interface RunDeps {
  berths: HeadStart;
  ask(dialog: Dialog, label: string, signal: AbortSignal): Promise<Answer>;
  spend(spend: Spend, snapshot: Snapshot): void;
  /** Resolves when it is a good moment for a finished child to exit. */
  lull(): Promise<void>;
  /** The size of a child's own pool. */
  share(): number;
  /** Resolves, with notes, once the programs that the plan's tools call on are there or known to be missing. */
  equip(plan: Plan): Promise<string[]>;
}

const MAX_NOTES = 10;
/** Enough to outlast the 10 seconds after which Pi gives up on a lock's owner. */
const MAX_STARTS = 40;

/** One plan being carried out. Parallel calls, chains, flows, background work and follow-ups are all this. */
export class Run {
  snapshot: Snapshot;
  /** The final snapshot. Never rejects. */
  readonly done: Promise<Snapshot>;
  /** Resolves when the child, the lock and the slot are gone too, which may be after `done`. */
  readonly released: Promise<unknown>;
  readonly #surroundings: RunDeps;
  readonly #listeners = new Set<(snapshot: Snapshot) => void>();
  readonly #ended = Promise.withResolvers<undefined>();
  readonly #held: string[] = [];
  #end: { outcome: Outcome; cause?: string } | undefined;
  #berth: RunLease | undefined;
  #live: { exchange: PromptTracker; dialogs: Dialogs; child: Child } | undefined;
  #watchdog: Watchdog | undefined;

  constructor(plan: Plan | Refusal, options: RunOptions, surroundings: RunDeps) {
    this.#surroundings = surroundings;
    this.snapshot = firstSnapshot(plan, options);
    const done = Promise.withResolvers<Snapshot>();
    this.done = done.promise;
    this.released = this.#carryOut(plan, options)
      .catch((error) => this.#finish("failed", messageOf(error)))
      .then(() => this.#unwind("isolated" in plan && plan.isolated, done.resolve));
  }

  /** Calls `listener` on every change, until the run ends or the returned function is called. */
  subscribe(listener: (snapshot: Snapshot) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Gives the child a message for its next turn. False when the run is over, and the message is still the caller's. */
  steer(text: string, from = "you"): boolean {
    if (this.#end) return false;
    if (this.#live) this.#live.exchange.say(text);
    else this.#held.push(text);
    const step = { id: "", state: "message", text: `${from}: ${oneLine(text, 120)}`, at: Date.now() } as const;
    this.#update({ steps: addStep(this.snapshot, step), unread: this.#unread() });
    return true;
  }

  stop(cause = "Stopped."): Promise<Snapshot> {
    this.#finish("stopped", cause);
    return this.done;
  }

  async #carryOut(plan: Plan | Refusal, options: RunOptions): Promise<void> {
    const prompt = options.prompt ? await this.#unlessEnded(options.prompt) : plan.call.prompt;
    if (prompt === undefined) return this.#finish("skipped", "An earlier step did not complete.");
    this.#obey(options.signal);
    if (this.#end) return;
    if ("cause" in plan) return this.#finish("failed", plan.cause);

    const { berths } = this.#surroundings;
    this.#watchdog = new Watchdog(plan, (alarm) => this.#onAlarm(alarm, plan));
    const early = berths.claim(plan);
    const attempt = early && Promise.all([this.#board(early, plan), berths.isCurrent(early)]);
    let ready = await attempt?.then(([boarded, current]) => current && boarded).catch(() => undefined);
    for (let start = 1; !ready && !this.#end; start++) {
      if (this.#berth) await this.#berth.release();
      if (this.#end) return;
      ready = await this.#board(berths.cold(plan), plan).catch((error) => {
        if (start === MAX_STARTS || !messageOf(error).includes(LOCKED_OUT)) throw error;
        return undefined;
      });
    }
    if (!ready || this.#end) return;

    const { child, conversation, worktree } = ready;
    if (plan.isolated && !worktree) this.#note("It worked in place: this is no git repository with a commit.");
    const place = worktree && { path: worktree.path, branch: worktree.branch, summary: "" };
    this.#update({ phase: "thinking", session: conversation, worktree: place });
    void child.exited.then((cause) => this.#finish("failed", cause));
    this.#converse(child, plan, [prompt, ...this.#held.splice(0)]);
    await this.#ended.promise;
  }

  /** Waits until the berth's child can take a prompt. Undefined if the run ends first. */
  async #board(berth: RunLease, plan: Plan): Promise<Ready | undefined> {
    const { equip, share } = this.#surroundings;
    const equipped = equip(plan);
    this.#berth = berth;
    this.#watchdog?.setPaused(true);
    this.#update({ status: "queued" });
    await this.#unlessEnded(Promise.race([berth.admitted, berth.ready]));
    if (this.#end) return undefined;

    this.#watchdog?.setPaused(false);
    const startedAt = this.snapshot.startedAt ?? Date.now();
    this.#update({ status: "running", phase: plan.isolated ? "preparing" : "starting", startedAt });
    const ready = await this.#unlessEnded(berth.ready);
    for (const note of (await this.#unlessEnded(equipped)) ?? []) this.#note(note);
    if (!ready || this.#end) return undefined;

    this.#update({ phase: "starting" });
    this.#watchdog?.touch();
    // Siblings may come or go while it starts.
    const before = share();
    // Its reply also proves that a child which was started early has not died since.
    const shared = ready.child.ready.then(() => ready.child.order({ type: "pool", size: Math.min(before, share()) }));
    await this.#unlessEnded(
      Promise.race([shared, ready.child.exited.then((cause) => Promise.reject(new Error(cause)))]),
    );
    return ready;
  }

  #obey(signal: AbortSignal | undefined): void {
    const interrupt = () => this.#finish("stopped", "Interrupted by the user.");
    if (signal?.aborted) interrupt();
    signal?.addEventListener("abort", interrupt);
    void this.done.then(() => signal?.removeEventListener("abort", interrupt));
  }

  #converse(child: Child, plan: Plan, messages: string[]): void {
    const { ask } = this.#surroundings;
    const label = `${this.snapshot.agent} · ${this.snapshot.name}`;
    const dialogs = new Dialogs(
      child,
      async (dialog, signal) => (this.#end ? undefined : ask(dialog, label, signal)),
      (asking) => {
        if (!this.#end) this.#watchdog?.setPaused(asking !== undefined);
        this.#update({ asking });
      },
    );
    const verdicts = { end: this.#finish.bind(this), note: this.#note.bind(this) };
    const exchange = new PromptTracker(child, plan, dialogs, verdicts);
    this.#live = { exchange, dialogs, child };
    child.listen({ onBytes: () => this.#watchdog?.touch(), onRecord: (record) => this.#onRecord(record) });
    for (const message of messages) exchange.say(message);
  }

  #onRecord(record: ChildRecord): void {
    if (this.snapshot.status === "idle") return;
    try {
      const next = advance(this.snapshot, record, Date.now());
      if (next.retry && next.retry !== this.snapshot.retry) this.#watchdog?.touch(next.retry.at - Date.now());
      const spend = spendOf(record);
      if (spend) this.#surroundings.spend(spend, next);
      this.snapshot = next;
      this.#live?.exchange.hear(record);
      this.#update({ unread: this.#unread() });
    } catch {
      // JSON on stdout that only looks like one of Pi's records. Thrown from a stream callback, it would end Pi.
    }
  }

  #onAlarm(alarm: Alarm, { timeout, inactivityTimeout }: Plan): void {
    const doing = `(${activityOf(this.snapshot)})`;
    if (alarm === "time_low") void this.#live?.child.order({ type: "time_low" });
    else if (alarm === "timeout") this.#finish(alarm, `Timed out after ${timeout} s ${doing}.`);
    else this.#finish(alarm, `No activity for ${inactivityTimeout} s ${doing}.`);
  }

  /** The first cause wins. */
  #finish(outcome: Outcome, cause?: string): void {
    if (this.#end) return;
    this.#end = { outcome, cause: cause && clip(cause, 3000) };
    this.#watchdog?.setPaused(true);
    this.#live?.dialogs.cancel();
    this.#ended.resolve(undefined);
  }

  async #unwind(isolated: boolean, onDone: (snapshot: Snapshot) => void): Promise<void> {
    const settled = this.#end?.outcome === "completed";
    const prompted = this.#live !== undefined;
    // A child that has answered has nothing more to say, so only a worktree makes the result wait for its exit.
    const waits = !settled || isolated;
    const after = waits || this.snapshot.session?.kept ? undefined : this.#surroundings.lull();
    const released = this.#berth?.release({ prompted, busy: prompted && !settled, after });
    const worktree = waits ? await released : undefined;
    const steps = this.snapshot.steps.map((step) =>
      step.state === "running" ? { ...step, state: "failed" as const } : step,
    );
    const quiet = { phase: undefined, asking: undefined, retry: undefined };
    this.#update({ ...this.#end, ...quiet, status: "idle", endedAt: Date.now(), worktree, steps });
    this.#listeners.clear();
    this.#berth = this.#live = this.#watchdog = undefined;
    onDone(this.snapshot);
    await released;
  }

  #unlessEnded<T>(promise: Promise<T>): Promise<T | undefined> {
    return Promise.race([this.#ended.promise, promise]);
  }

  #unread(): string[] {
    return [...this.#held, ...(this.#live?.exchange.unread ?? [])].slice(0, 10).map((text) => oneLine(text, 500));
  }

  #note(text: string): void {
    this.#update({ notes: [...new Set([...this.snapshot.notes, clip(text, 500)])].slice(0, MAX_NOTES) });
  }

  #update(change: Partial<Snapshot>): void {
    this.snapshot = { ...this.snapshot, ...change };
    for (const listener of this.#listeners) {
      try {
        listener(this.snapshot);
      } catch {
        // A library user's listener must not be able to strand the child.
      }
    }
  }
}

function firstSnapshot(plan: Plan | Refusal, { id, background }: RunOptions): Snapshot {
  const { call } = plan;
  const planned = "agent" in plan ? plan : undefined;
  return {
    id,
    agent: planned?.agent.name ?? oneLine(call.agent, 100),
    name: labelOf(call),
    call: { ...call, name: labelOf(call), prompt: oneLine(call.prompt, 300) },
    background,
    inWorktree: planned?.inWorktree,
    status: "queued",
    output: "",
    steps: [],
    ...{ turns: 0, tools: 0, failedTools: 0, tokensIn: 0, tokensOut: 0, cost: 0 },
    model: planned?.model,
    thinking: planned?.thinking,
    files: [],
    unread: [],
    notes: planned?.notes ?? [],
  };
}
