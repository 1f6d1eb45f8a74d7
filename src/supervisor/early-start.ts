import { configStamp } from "../child/arguments.ts";
import type { Plan } from "../plan/plan.ts";
import type { Resources } from "./lease.ts";
import { RunLease } from "./lease.ts";

interface Early {
  key: string;
  file?: string;
  berth: RunLease;
}

/** Supplies runs with berths. One that was prepared early is only a cache hit: on any mismatch the run starts cold. */
export class HeadStart {
  #early: Early[] = [];
  readonly #discards = new Set<Promise<unknown>>();
  readonly #resources: Resources;

  constructor(resources: Resources) {
    this.#resources = resources;
  }

  /** Starts the child that `plan` will need, if there is room, and keeps it until it is claimed or `until` aborts. */
  prepare(plan: Plan, until: AbortSignal): void {
    const { headStart, worktreeSetup } = plan.parent.settings;
    // The call may yet be blocked, and a set-up command cannot be taken back.
    if (!headStart || !plan.atHome || (plan.isolated && worktreeSetup)) return;
    if (until.aborted || this.#resources.pool.full) return;
    const early: Early = { key: keyOf(plan), file: plan.session?.file, berth: new RunLease(plan, this.#resources) };
    this.#early.push(early);
    until.addEventListener("abort", () => this.#discard(early), { once: true });
    const gone = early.berth.ready.then(({ child }) => {
      void child.ready.then(() => (this.#early.includes(early) ? child.order({ type: "warm" }) : undefined));
      return child.exited;
    });
    void gone.catch(() => {}).then(() => this.#discard(early));
  }

  /** Synchronous, so that the calls of one job all claim theirs before any of them has to make room. */
  claim(plan: Plan): RunLease | undefined {
    const key = this.#early.length > 0 && keyOf(plan);
    const early = this.#early.find((each) => each.key === key);
    this.#early = this.#early.filter((each) => each !== early);
    return early?.berth;
  }

  /** Whether a claimed berth's worktree is as one made now would be. A sibling tool call may have edited files. */
  async isCurrent(berth: RunLease): Promise<boolean> {
    try {
      const { worktree } = await berth.ready;
      return !worktree || (await (await this.#resources.worktrees()).isCurrent(worktree));
    } catch {
      return false;
    }
  }

  /** Unclaimed children give way, both in the pool and in this plan's conversation. */
  cold(plan: Plan): RunLease {
    const rivals = this.#early.filter(({ file }) => file !== undefined && file === plan.session?.file);
    const crowding = this.#resources.pool.full && rivals.length === 0 ? this.#early.slice(-1) : [];
    for (const early of [...rivals, ...crowding]) this.#discard(early);
    return new RunLease(plan, this.#resources);
  }

  async close(): Promise<void> {
    for (const early of this.#early) this.#discard(early);
    await Promise.all(this.#discards);
  }

  #discard(early: Early): void {
    if (!this.#early.includes(early)) return;
    this.#early = this.#early.filter((each) => each !== early);
    const released = early.berth.release();
    this.#discards.add(released);
    void released.then(() => this.#discards.delete(released));
  }
}

function keyOf({ call, parent, launch, brief, session, keep, isolated }: Plan): string {
  // Usage and other bookkeeping may be appended between the early start and the call.
  const inherits = call.initialContext === "parent";
  const history = inherits && parent.history.findLast(({ type }) => type !== "usage" && type !== "custom")?.id;
  return JSON.stringify([launch, brief, session ?? keep, isolated, inherits, history, configStamp(launch.cwd)]);
}
