import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { UsageRecord } from "@earendil-works/pi-coding-agent";
import type { Worktrees } from "../git/worktrees.ts";
import type { Plan, Refusal } from "../plan/plan.ts";
import type { Spend } from "../run/progress.ts";
import { addUsage } from "../run/progress.ts";
import type { RunDeps, RunOptions } from "../run/run.ts";
import { Run } from "../run/run.ts";
import type { Snapshot } from "../run/snapshot.ts";
import { summarize } from "../run/snapshot.ts";
import { Locks } from "../store/locks.ts";
import { Scratch } from "../store/scratch.ts";
import { HeadStart } from "./early-start.ts";
import { Pool } from "./pool.ts";
import { searchToolSupplier } from "./search-tools.ts";

export interface SupervisorOptions {
  sessionId: string;
  poolSize(): number;
  ask: RunDeps["ask"];
  onUsage(record: UsageRecord): void;
  /** Report usage as it happens, not when a run ends. A child does, since it may be killed and has a cost limit. */
  eagerUsage: boolean;
}

export const MAX_RETAINED = 1024;
const MAX_RETAINED_TEXT = 16 * 1024 * 1024;
const OLD_OUTPUT_LENGTH = 4000;
/** An exit takes more processor time than a short run. Siblings that finish together get their answers out first. */
const LINGER_MS = 150;

/** All the runs of one parent session. */
export class Supervisor {
  readonly scratch: Scratch;
  readonly #options: SupervisorOptions;
  readonly #surroundings: RunDeps;
  readonly #active = new Map<string, Run>();
  /** The last snapshot of each finished run, oldest first. */
  readonly #finished = new Map<string, Snapshot>();
  readonly #unreleased = new Set<Promise<unknown>>();
  readonly #unbilled = new Map<string, Map<string, UsageRecord>>();
  readonly #listeners = new Set<() => void>();
  #worktrees: Promise<Worktrees> | undefined;
  readonly #closed = new AbortController();

  constructor(options: SupervisorOptions) {
    this.#options = options;
    this.scratch = new Scratch(options.sessionId);
    this.#track(this.scratch.sweep());
    const pool = new Pool(options.poolSize);
    this.#surroundings = {
      berths: new HeadStart({ pool, locks: new Locks(), scratch: this.scratch, worktrees: () => this.worktrees() }),
      ask: options.ask,
      spend: (spend, snapshot) => this.#spend(spend, snapshot),
      lull: async () => {
        if (this.#running > 1 && !pool.full)
          await sleep(LINGER_MS, undefined, { signal: this.#closed.signal }).catch(() => {});
      },
      share: () => Math.max(1, Math.floor(pool.size / this.#running)),
      equip: searchToolSupplier(),
    };
  }

  /** Loaded on first need: execa takes longer to import than all the rest. */
  worktrees(): Promise<Worktrees> {
    this.#worktrees ??= import("../git/worktrees.ts").then(({ Worktrees }) => new Worktrees());
    return this.#worktrees;
  }

  /** Starts `plan`'s child ahead of its run. See HeadStart. */
  prepare(plan: Plan | Refusal, until: AbortSignal): void {
    if ("cause" in plan || this.#closed.signal.aborted) return;
    this.#surroundings.berths.prepare(plan, until);
    if (plan.parent.settings.headStart) void this.#surroundings.equip(plan);
  }

  start(plan: Plan | Refusal, { id = this.#newId(), background = false, ...rest }: Partial<RunOptions> = {}): Run {
    this.#closed.signal.throwIfAborted();
    const run = new Run(plan, { id, background, ...rest }, this.#surroundings);
    const earlier = this.#finished.get(id);
    this.#finished.delete(id);
    this.#active.set(id, run);
    this.#track(run.released);
    run.subscribe((snapshot) => {
      if (snapshot.status === "idle") {
        this.#active.delete(id);
        // A follow-up that failed before its prompt must not cost the id its conversation.
        this.retain(snapshot.session || !earlier ? snapshot : { ...snapshot, session: earlier.session });
        this.#bill(id);
      }
      this.#changed();
    });
    this.#changed();
    return run;
  }

  /** The run with this id, while it is queued or running. */
  run(id: string): Run | undefined {
    return this.#active.get(id);
  }

  snapshot(id: string): Snapshot | undefined {
    return this.#active.get(id)?.snapshot ?? this.#finished.get(id);
  }

  get isBusy(): boolean {
    return this.#active.size > 0;
  }

  active(): Snapshot[] {
    return [...this.#active.values()].map((run) => run.snapshot);
  }

  /** Oldest first. */
  finished(): Snapshot[] {
    return [...this.#finished.values()];
  }

  /** Keeps a finished run for observing and continuing. The oldest lose their long texts first, and then their place. */
  retain(snapshot: Snapshot): void {
    this.#finished.delete(snapshot.id);
    this.#finished.set(snapshot.id, snapshot);
    let text = this.finished().reduce((sum, { output }) => sum + output.length, 0);
    for (const [id, old] of this.#finished) {
      if (this.#finished.size > MAX_RETAINED) this.#finished.delete(id);
      else if (text > MAX_RETAINED_TEXT && old !== snapshot) this.#finished.set(id, summarize(old, OLD_OUTPUT_LENGTH));
      else break;
      text -= old.output.length - (this.#finished.get(id)?.output.length ?? 0);
    }
  }

  /** Calls `listener` whenever any run changes. */
  subscribe(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Stops everything, and resolves when no process or lock is left. */
  async close(cause: string): Promise<void> {
    this.#closed.abort(new Error(cause));
    for (const run of this.#active.values()) void run.stop(cause);
    await Promise.all([this.#surroundings.berths.close(), ...this.#unreleased]);
  }

  get #running(): number {
    return this.active().filter(({ status }) => status === "running").length;
  }

  #spend({ by, usage }: Spend, { id, agent, model: current = "" }: Snapshot): void {
    const [provider = "", ...rest] = current.split("/");
    const payer = by ?? { provider, model: rest.join("/") };
    const records = this.#unbilled.get(id) ?? new Map<string, UsageRecord>();
    const key = JSON.stringify(payer);
    const sum = addUsage(usage, records.get(key)?.usage ?? addUsage());
    this.#unbilled.set(id, records.set(key, { kind: "subagent", ...payer, usage: sum, note: agent }));
    if (this.#options.eagerUsage) this.#bill(id);
  }

  #bill(id: string): void {
    const records = [...(this.#unbilled.get(id)?.values() ?? [])];
    this.#unbilled.delete(id);
    for (const record of records.filter(({ usage }) => usage.totalTokens + usage.cost.total > 0)) {
      try {
        this.#options.onUsage(record);
      } catch {
        // The session cannot be written. The run's end must still reach those who wait for it.
      }
    }
  }

  #changed(): void {
    for (const listener of this.#listeners) listener();
  }

  #track(work: Promise<unknown>): void {
    this.#unreleased.add(work);
    void work.then(() => this.#unreleased.delete(work));
  }

  #newId(): string {
    const id = `r${randomBytes(3).toString("hex")}`;
    return this.snapshot(id) ? this.#newId() : id;
  }
}
