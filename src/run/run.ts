import { resolve } from "node:path";
import type { Child, Dialog } from "../child/child.ts";
import { messageOf } from "../errors.ts";
import { fullName, givesWriting } from "../guest/protocol.ts";
import type { Outcome, Step } from "../library.d.ts";
import { ignoreError, logError } from "../log.ts";
import { type Call, labelOf } from "../plan/call.ts";
import type { Plan } from "../plan/plan.ts";
import { clip, oneLine } from "../text.ts";
import { onAbort } from "../waiting.ts";
import { pathFrom } from "./changed-files.ts";
import { Connection } from "./connection.ts";
import type { DialogAnswer } from "./dialogs.ts";
import type { RunLease, Workspace } from "./lease.ts";
import { addStep } from "./progress.ts";
import { activityOf, type Origin, type Snapshot } from "./snapshot.ts";
import type { Spend } from "./usage.ts";
import { type Alarm, Watchdog } from "./watchdog.ts";

export interface RunOptions {
  id: string;
  call: Call;
  origin: Origin;
  background: boolean;
  /** Whether the parent may write at the time of the call. */
  mayWrite: boolean;
  /** What is known of the run besides, such as the name of the run that it continues. */
  known?: Pick<Partial<Snapshot>, "name" | "userMessages" | "startedAtEntry">;
  /** A step of a chain is planned when its turn comes. It is queued until then, and skipped on undefined. */
  plan: Plan | Error | Promise<Plan | Error | undefined>;
  /** Stops the run, once it has its plan. */
  signal?: AbortSignal;
}

/** What a run needs from its supervisor. */
export interface RunDeps {
  /** The lease that was prepared for this plan ahead of its run, if there is one. */
  claimLease(plan: Plan): RunLease | undefined;
  createLease(plan: Plan): RunLease;
  ask(dialog: Dialog, label: string, signal: AbortSignal): Promise<DialogAnswer>;
  spend(spend: Spend, snapshot: Snapshot): void;
  /** Resolves when it is a good moment for a finished child to exit. */
  delayExit(): Promise<void>;
  /** The size of a child's own pool. */
  childPoolSize(): number;
  /** The absolute paths of the files that changed in `cwd`'s repository from the time `since` on. */
  filesChangedSince(cwd: string, since: number): Promise<string[]>;
  /** Resolves, with notes, once the programs that the plan's tools call on are there or known to be missing. */
  ensureSearchTools(plan: Plan): Promise<string[]>;
}

const MAX_NOTES = 10;
const SENDERS: Record<Origin, string> = {
  user: "you",
  library: "extension",
  tool: "main agent",
  script: "main agent",
  flow: "flow",
};

/** One call being carried out. Parallel calls, chains, flows, background work and follow-ups are all runs. */
export class Run {
  snapshot: Snapshot;
  /** Resolves with the final snapshot, and never rejects. */
  readonly done: Promise<Snapshot>;
  /** Resolves when the child, the lock and the slot are gone too, which may be after `done`. */
  readonly released: Promise<unknown>;
  /** Whether its child has a writing tool. Until the run is planned, whether it could get one. */
  mayWrite: boolean;
  readonly #deps: RunDeps;
  readonly #listeners = new Set<(snapshot: Snapshot) => void>();
  readonly #ended = Promise.withResolvers<undefined>();
  /** The messages that came before the child could take them. */
  readonly #heldMessages: string[] = [];
  #end: { outcome: Outcome; cause?: string } | undefined;
  #lease: RunLease | undefined;
  #child: Child | undefined;
  #connection: Connection | undefined;
  #isPrompted = false;
  /** Where the child's tools work, which may be another repository than that of its Pi. */
  #workFolder = "";
  #watchdog: Watchdog | undefined;

  constructor(options: RunOptions, deps: RunDeps) {
    this.#deps = deps;
    this.mayWrite = options.mayWrite;
    this.snapshot = firstSnapshot(options);
    const done = Promise.withResolvers<Snapshot>();
    this.done = done.promise;
    this.released = this.#carryOut(options)
      .catch((error) => this.#finish("failed", messageOf(error)))
      .then(() => this.#release(done.resolve));
  }

  /** Calls `listener` on every change, until the run ends or the returned function is called. */
  subscribe(listener: (snapshot: Snapshot) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Gives the child a message for its next turn. Returns false when the run is over and the message was not taken. */
  steer(text: string, from: Origin = "library"): boolean {
    if (this.#end) return false;
    if (this.#isPrompted) this.#connection?.send(text);
    else this.#heldMessages.push(text);
    const step = { id: "", state: "message", text: `${SENDERS[from]}: ${oneLine(text, 120)}`, at: Date.now() } as const;
    const said = from === "user" ? [{ action: "steered", text } as const] : [];
    const userMessages = [...(this.snapshot.userMessages ?? []), ...said];
    this.#update({ steps: addStep(this.snapshot, step), userMessages });
    return true;
  }

  stop(cause = "Stopped."): Promise<Snapshot> {
    this.#finish("stopped", cause);
    return this.done;
  }

  moveToBackground(): void {
    this.#update({ background: true });
  }

  stopByUser(): Promise<Snapshot> {
    if (!this.#end) this.#update({ stoppedByUser: true });
    return this.stop("Stopped by the user.");
  }

  async #carryOut(options: RunOptions): Promise<void> {
    const plan = options.plan instanceof Promise ? await this.#unlessEnded(options.plan) : options.plan;
    if (plan === undefined) return this.#finish("skipped", "An earlier step did not complete.");
    void this.done.then(onAbort(options.signal, () => this.#finish("stopped", "Interrupted by the user.")));
    if (this.#end) return;
    if (plan instanceof Error) return this.#finish("failed", plan.message);
    this.mayWrite = givesWriting(plan.child.guest.tools);
    this.#update(plannedFields(plan));

    const watchdog = new Watchdog(plan.clocks, (alarm) => this.#onAlarm(alarm, plan));
    this.#watchdog = watchdog;
    const searchTools = this.#deps.ensureSearchTools(plan);
    const workspace = (await this.#useEarlyLease(plan)) ?? (await this.#useNewLease(plan));
    for (const note of (await this.#unlessEnded(searchTools)) ?? []) this.#note(note);
    if (!workspace || this.#end) return;

    const { child, conversation, worktree } = workspace;
    this.#child = child;
    this.#workFolder = resolve(conversation.cwd, plan.child.guest.workFolder?.path ?? ".");
    const entering = worktree?.enter((error) => this.#finish("failed", messageOf(error)));
    for (const note of worktree?.notes ?? []) this.#note(note);
    this.#update({ phase: "starting" });
    const spec = workspace.specFor(plan);
    spec.guest.env.PI_SUBAGENT_MAX_SUBAGENTS = String(this.#deps.childPoolSize());
    const connection = this.#connect(workspace, plan, watchdog);
    this.#connection = connection;
    const starting = child.start(spec, {
      onQueue: (queue) => this.#onQueue(queue),
      onOutput: () => watchdog.touch(),
      onRecord: (record) => connection.handle(record),
    });
    await this.#unlessEnded(Promise.all([starting, entering]));
    if (this.#end) return;

    if (plan.workplace.isolated && !worktree)
      this.#note("It worked in place: this is no git repository with a commit.");
    this.#update({ phase: "thinking", session: conversation, worktree: worktree?.location });
    void child.exited.then((cause) => this.#finish("failed", cause));
    // Starting has a deadline of its own, and is no inactivity.
    watchdog.touch();
    this.#isPrompted = true;
    for (const message of [plan.call.prompt, ...this.#heldMessages.splice(0)]) connection.send(message);
    await this.#ended.promise;
  }

  /** An early lease is only a cache hit: one that failed or is out of date is released, and the run gets a new one. */
  async #useEarlyLease(plan: Plan): Promise<Workspace | undefined> {
    const lease = this.#deps.claimLease(plan);
    if (!lease) return undefined;
    try {
      const workspace = await this.#waitFor(lease, plan);
      if (!workspace?.worktree || (await workspace.worktree.isCurrent())) return workspace;
    } catch (error) {
      logError("using an early child", error);
    }
    await lease.release();
    return undefined;
  }

  async #useNewLease(plan: Plan): Promise<Workspace | undefined> {
    return this.#end ? undefined : this.#waitFor(this.#deps.createLease(plan), plan);
  }

  /** Resolves with undefined if the run ends first. */
  async #waitFor(lease: RunLease, plan: Plan): Promise<Workspace | undefined> {
    this.#lease = lease;
    this.#watchdog?.setPaused(true);
    this.#update({ status: "queued" });
    await this.#unlessEnded(Promise.race([lease.admitted, lease.ready]));
    if (this.#end) return undefined;

    this.#watchdog?.setPaused(false);
    const startedAt = this.snapshot.startedAt ?? Date.now();
    this.#update({ status: "running", phase: plan.workplace.isolated ? "preparing" : "starting", startedAt });
    return this.#unlessEnded(lease.ready);
  }

  /** No clock runs while the child's `command` has not started Pi. */
  #onQueue(queue: string | undefined): void {
    if (this.#end) return;
    this.#watchdog?.setPaused(queue !== undefined);
    if (queue) this.#update({ status: "queued", phase: undefined, startedAt: undefined, queue });
    else this.#update({ status: "running", phase: "starting", startedAt: Date.now(), queue });
  }

  #connect(workspace: Workspace, plan: Plan, watchdog: Watchdog): Connection {
    const label = `${this.snapshot.agent} · ${this.snapshot.name}`;
    return new Connection(workspace, plan, watchdog, {
      snapshot: () => this.snapshot,
      update: (change) => this.#update(change),
      end: (outcome, cause) => this.#finish(outcome, cause),
      note: (text) => this.#note(text),
      spend: (spend) => this.#deps.spend(spend, this.snapshot),
      ask: async (dialog, signal) => (this.#end ? undefined : this.#deps.ask(dialog, label, signal)),
    });
  }

  #onAlarm(alarm: Alarm, { clocks: { timeout, inactivityTimeout } }: Plan): void {
    const doing = `(${activityOf(this.snapshot)})`;
    if (alarm === "time_low" && this.#isPrompted) this.#connection?.warnOfTime();
    if (alarm === "timeout") this.#finish(alarm, `Timed out after ${timeout} s ${doing}.`);
    if (alarm === "inactive") this.#finish(alarm, `No activity for ${inactivityTimeout} s ${doing}.`);
  }

  /** The first cause wins. */
  #finish(outcome: Outcome, cause?: string): void {
    if (this.#end) return;
    if (this.snapshot.queue && outcome === "stopped") this.#note(`It was still queued: ${this.snapshot.queue}`);
    this.#end = { outcome, cause: cause && clip(cause, 3000) };
    this.#watchdog?.stop();
    this.#connection?.cancelDialogs();
    this.#ended.resolve(undefined);
  }

  async #release(onDone: (snapshot: Snapshot) => void): Promise<void> {
    const completed = this.#end?.outcome === "completed";
    const prompted = this.#isPrompted;
    // A child that has answered has nothing more to say, so only a worktree makes the result wait for its exit.
    const waitsForExit = !completed || this.snapshot.worktree !== undefined;
    const after = waitsForExit || this.snapshot.session?.kept ? undefined : this.#deps.delayExit();
    const released = this.#lease?.release({ prompted, busy: prompted && !completed, after });
    const { worktree, failure, notes = [] } = (waitsForExit && (await released)) || {};
    for (const note of notes) this.#note(note);
    const end = failure && completed ? ({ outcome: "failed", cause: failure } as const) : this.#end;
    const answer = this.#connection?.answer(completed);
    const otherFiles = completed ? undefined : await this.#findOtherChanges();
    this.#update({ ...finalFields(this.snapshot), ...end, ...answer, worktree, otherFiles });
    this.#listeners.clear();
    const exited = this.#child?.exited;
    this.#lease = this.#child = this.#connection = this.#watchdog = undefined;
    onDone(this.snapshot);
    await Promise.all([released, exited]);
  }

  /** Commands change files too. A worktree's diffstat shows those already. */
  async #findOtherChanges(): Promise<string[] | undefined> {
    const { session, startedAt, lastCommand, worktree, files } = this.snapshot;
    if (!session || !startedAt || !lastCommand || worktree) return undefined;
    const listing = this.#deps.filesChangedSince(this.#workFolder, startedAt);
    const paths = await listing.catch(ignoreError("listing changed files"));
    return paths?.map((path) => pathFrom(session.cwd, path)).filter((path) => !files.includes(path));
  }

  #unlessEnded<T>(promise: Promise<T>): Promise<T | undefined> {
    return Promise.race([this.#ended.promise, promise]);
  }

  #note(text: string): void {
    this.#update({ notes: [...new Set([...this.snapshot.notes, clip(text, 500)])].slice(0, MAX_NOTES) });
  }

  #update(change: Partial<Snapshot>): void {
    if (this.snapshot.status === "idle") return;
    const unread = [...this.#heldMessages, ...(this.#connection?.unread ?? [])];
    this.snapshot = { ...this.snapshot, ...change, unread: unread.slice(0, 10).map((text) => oneLine(text, 500)) };
    for (const listener of this.#listeners) {
      try {
        listener(this.snapshot);
      } catch (error) {
        // A library user's listener must not be able to strand the child.
        logError("calling a run's listener", error);
      }
    }
  }
}

function firstSnapshot({ id, call, origin, background, known }: RunOptions): Snapshot {
  const identity = { id, agent: oneLine(call.agent, 100), name: labelOf(call), origin, background, ...known };
  const shortCall = { ...call, name: oneLine(call.name ?? "", 100) || undefined, prompt: oneLine(call.prompt, 300) };
  const totals = { turns: 0, tools: 0, failedTools: 0, tokensIn: 0, tokensOut: 0, cost: 0 };
  const progress = { output: "", steps: [], files: [], unread: [], notes: [] };
  return { ...identity, call: shortCall, status: "queued", ...totals, ...progress };
}

function plannedFields({ agent, workplace, child, notes }: Plan): Partial<Snapshot> {
  const [model] = child.guest.models;
  return {
    agent: agent.name,
    inWorktree: workplace.inWorktree,
    model: fullName(model),
    thinking: model.thinking,
    notes,
  };
}

function finalFields({ steps }: Snapshot): Partial<Snapshot> {
  const noActivity = { phase: undefined, queue: undefined, asking: undefined, retry: undefined };
  const endedSteps = steps.map((step): Step => (step.state === "running" ? { ...step, state: "failed" } : step));
  return { status: "idle", endedAt: Date.now(), steps: endedSteps, ...noActivity };
}
