import { processKey } from "../child/spec.ts";
import { ignoreError } from "../log.ts";
import { type Plan, sharesCache } from "../plan/plan.ts";
import type { RunLease } from "../run/lease.ts";
import { Lease, type Resources } from "./lease.ts";
import { mayWait } from "./spare.ts";

interface EarlyLease {
  key: string;
  sessionFile?: string;
  lease: RunLease;
}

/** Supplies runs with leases, and prepares some ahead of their runs. Only a run with the same key gets such a lease. */
export class EarlyStart {
  readonly #unclaimed = new Set<EarlyLease>();
  readonly #resources: Resources;

  constructor(resources: Resources) {
    this.#resources = resources;
  }

  /** Boots the child that `plan` will need, if there is room, and keeps it until it is claimed or `until` aborts. */
  prepare(plan: Plan, until: AbortSignal): void {
    if (!mayStartEarly(plan) || until.aborted || this.#resources.pool.full) return;
    const early = { key: keyOf(plan), sessionFile: plan.session?.file, lease: new Lease(plan, this.#resources) };
    this.#unclaimed.add(early);
    until.addEventListener("abort", () => this.#discard(early), { once: true });
    const exited = early.lease.ready.then(({ child }) => {
      if (this.#unclaimed.has(early)) child.warm();
      return child.exited;
    });
    void exited.catch(ignoreError("preparing an early child")).then(() => this.#discard(early));
  }

  /** This is synchronous, so that the calls of one request all claim theirs before any of them has to make room. */
  claim(plan: Plan): RunLease | undefined {
    const key = this.#unclaimed.size > 0 && keyOf(plan);
    const early = [...this.#unclaimed].find((each) => each.key === key);
    if (early) this.#unclaimed.delete(early);
    return early?.lease;
  }

  /** Unclaimed leases give way to the new one, both in the pool and in the plan's conversation. */
  create(plan: Plan): RunLease {
    const unclaimed = [...this.#unclaimed];
    const inConversation = unclaimed.filter(({ sessionFile }) => sessionFile && sessionFile === plan.session?.file);
    const inPool = this.#resources.pool.full && inConversation.length === 0 ? unclaimed.slice(-1) : [];
    for (const early of [...inConversation, ...inPool]) this.#discard(early);
    return new Lease(plan, this.#resources);
  }

  close(): void {
    for (const early of this.#unclaimed) this.#discard(early);
  }

  #discard(early: EarlyLease): void {
    if (this.#unclaimed.delete(early)) this.#resources.track(early.lease.release());
  }
}

/** The call may yet be blocked, and neither a set-up command nor another folder's extensions can be taken back. */
function mayStartEarly({ parent, workplace, child }: Plan): boolean {
  const needsSetUp = workplace.isolated && parent.settings.worktreeSetup !== undefined;
  const isAtHome = workplace.source === parent.cwd && !child.guest.workFolder?.path.startsWith("..");
  return mayWait(child.process, parent.settings) && isAtHome && !needsSetUp;
}

/** The key has all that went into a lease. The guest's configuration is not part of it, since a run sends its own. */
function keyOf(plan: Plan): string {
  const { call, agent, parent, child, session, keepsSession, workplace } = plan;
  // Usage and other bookkeeping may be appended between the early start and the call.
  const forkPoint = () => parent.history.findLast(({ type }) => type !== "usage" && type !== "custom")?.id;
  const fork = call.initialContext === "parent" && [forkPoint(), sharesCache(plan)];
  return JSON.stringify([processKey(child), agent.name, session ?? keepsSession, workplace, fork]);
}
