import { randomBytes } from "node:crypto";
import { tmpdir } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import type { UsageRecord } from "@earendil-works/pi-coding-agent";
import type { Launcher } from "../child/child.ts";
import type { BootSpec } from "../child/spec.ts";
import type { Worktrees, WorktreesHost } from "../git/worktrees.ts";
import { ignoreError } from "../log.ts";
import type { Plan } from "../plan/plan.ts";
import { Run, type RunDeps, type RunOptions } from "../run/run.ts";
import { continuing, type Snapshot, summarize } from "../run/snapshot.ts";
import { agentTempFolder, Scratch, sweepScratch } from "../scratch.ts";
import { Locks } from "../store/locks.ts";
import { sweepTrash } from "../trash.ts";
import { EarlyStart } from "./early-start.ts";
import { Pool } from "./pool.ts";
import { searchToolFetcher } from "./search-tools.ts";
import { SpareLauncher } from "./spare.ts";
import { UsageLedger } from "./usage-ledger.ts";

interface SupervisorOptions {
  sessionId: string;
  agentDir: string;
  /** Whether a child may run behind a `command`, where it sees the agent folder but perhaps not the temporary one. */
  usesCommand: boolean;
  launcher: Launcher;
  poolSize(): number;
  ask: RunDeps["ask"];
  worktreesHost: WorktreesHost;
  onUsage(record: UsageRecord): void;
  /** Whether usage is reported as it happens, not when a run ends. A child does, since it may be killed and has a cost limit. */
  eagerUsage: boolean;
}

export const MAX_RETAINED = 1024;
const MAX_RETAINED_TEXT = 16 * 1024 * 1024;
const OLD_OUTPUT_LENGTH = 4000;
/** An exit takes more processor time than a short run. Siblings' answers and the parent's next request go first. */
const EXIT_DELAY_MS = 250;

/** All the runs of one parent session. */
export class Supervisor {
  readonly scratch: Scratch;
  readonly agentDir: string;
  readonly #deps: RunDeps;
  readonly #leases: EarlyStart;
  readonly #spare: SpareLauncher;
  readonly #ledger: UsageLedger;
  readonly #active = new Map<string, Run>();
  /** The last snapshot of each finished run, oldest first. */
  readonly #finished = new Map<string, Snapshot>();
  readonly #unreleased = new Set<Promise<unknown>>();
  readonly #listeners = new Set<(changed: Snapshot) => void>();
  readonly #worktreesHost: WorktreesHost;
  #worktrees: Promise<Worktrees> | undefined;
  readonly #closed = new AbortController();

  constructor(options: SupervisorOptions) {
    this.agentDir = options.agentDir;
    this.#worktreesHost = options.worktreesHost;
    this.scratch = new Scratch(options.sessionId, options.usesCommand ? agentTempFolder(this.agentDir) : undefined);
    for (const root of [tmpdir(), agentTempFolder(this.agentDir)]) this.track(sweepScratch(root));
    this.track(sweepTrash(this.agentDir));
    const pool = new Pool(options.poolSize);
    const shared = { pool, scratch: this.scratch, track: (work: Promise<unknown>) => this.track(work) };
    this.#spare = new SpareLauncher({ ...shared, launcher: options.launcher });
    this.#ledger = new UsageLedger(options.onUsage);
    const worktrees = () => this.worktrees();
    this.#leases = new EarlyStart({ ...shared, launcher: this.#spare, locks: new Locks(), worktrees });
    this.#deps = {
      claimLease: (plan) => this.#leases.claim(plan),
      createLease: (plan) => this.#leases.create(plan),
      ask: options.ask,
      spend: (spend, snapshot) => {
        this.#ledger.add(spend, snapshot);
        if (options.eagerUsage) this.#ledger.bill(snapshot.id);
      },
      delayExit: async () => {
        if (pool.full) return;
        await Promise.allSettled([sleep(EXIT_DELAY_MS, undefined, { signal: this.#closed.signal })]);
      },
      childPoolSize: () => Math.max(1, Math.floor(pool.size / this.#runningCount)),
      filesChangedSince: async (cwd, since) => {
        await this.worktrees();
        return (await import("../git/recent-changes.ts")).filesChangedSince(cwd, since);
      },
      ensureSearchTools: searchToolFetcher(),
    };
  }

  /** The git code loads on first need. */
  worktrees(): Promise<Worktrees> {
    this.#worktrees ??= import("../git/worktrees.ts").then(
      ({ Worktrees }) => new Worktrees(this.agentDir, this.#worktreesHost),
    );
    return this.#worktrees;
  }

  /** Boots `plan`'s child ahead of its run, and keeps it until a run claims it or `until` aborts. */
  prepare(plan: Plan | Error, until: AbortSignal): void {
    if (plan instanceof Error || this.#closed.signal.aborted) return;
    this.#leases.prepare(plan, until);
    if (plan.parent.settings.headStart) void this.#deps.ensureSearchTools(plan);
  }

  /** Keeps a spare child of this kind from now on, or none. */
  keepSpare(spec: BootSpec | undefined): void {
    if (this.#closed.signal.aborted) return;
    this.#spare.want(spec);
    this.#updateSpare();
  }

  /** Only the session calls this. A run that continues another is given that one's id. */
  add({ id = this.#newId(), ...options }: Omit<RunOptions, "id"> & { id?: string }): Run {
    this.#closed.signal.throwIfAborted();
    const run = new Run({ id, ...options }, this.#deps);
    const earlier = this.#finished.get(id);
    this.#finished.delete(id);
    this.#active.set(id, run);
    this.track(run.released);
    let stage = "";
    run.subscribe((snapshot) => {
      if (snapshot.status === "idle") {
        this.#active.delete(id);
        this.retain(continuing(earlier, snapshot));
        this.#ledger.bill(id);
      }
      const now = `${snapshot.status} ${isStarting(snapshot)}`;
      if (now !== stage) this.#updateSpare();
      stage = now;
      this.#changed(snapshot);
    });
    this.#changed(run.snapshot);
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

  /** The oldest comes first. */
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
  subscribe(listener: (changed: Snapshot) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Stops everything, and resolves when no process or lock is left. */
  async close(cause: string): Promise<void> {
    this.#closed.abort(new Error(cause));
    for (const run of this.#active.values()) void run.stop(cause);
    this.#leases.close();
    this.#spare.close();
    await Promise.all(this.#unreleased);
    await (await this.#worktrees)?.settled();
  }

  get #runningCount(): number {
    return this.active().filter(({ status }) => status === "running").length;
  }

  #updateSpare(): void {
    this.#spare.update({ isStarting: this.active().some(isStarting), isBusy: this.isBusy });
  }

  #changed(snapshot: Snapshot): void {
    for (const listener of this.#listeners) listener(snapshot);
  }

  /** Makes `close` wait for `work`, whose failure is only logged. */
  track(work: Promise<unknown>): void {
    const ended = work.catch(ignoreError("cleaning up"));
    this.#unreleased.add(ended);
    void ended.then(() => this.#unreleased.delete(ended));
  }

  #newId(): string {
    const id = `r${randomBytes(3).toString("hex")}`;
    return this.snapshot(id) ? this.#newId() : id;
  }
}

const isStarting = ({ phase }: Snapshot) => phase === "preparing" || phase === "starting";
