import { ignoreError } from "../log.ts";
import type { Call } from "../plan/call.ts";
import type { Plan, PlanOptions, Refusal } from "../plan/plan.ts";
import type { Run } from "../run/run.ts";

/** What a chain needs from its session. */
export interface ChainDeps {
  /** Plans a step as things are at this moment. */
  plan(call: Call, options?: PlanOptions): Promise<Plan | Refusal>;
  /** Adds a run that waits for its plan, and is skipped if there is none. */
  addRun(call: Call, plan: Promise<Plan | Refusal | undefined>): Run;
  prepare(plan: Plan | Refusal, until: AbortSignal): void;
}

/**
 * Adds one run for each step. A step is planned when its turn comes, since the one before may change what it needs.
 * The steps after one with a worktree work in that worktree.
 */
export function startChain(calls: Call[], deps: ChainDeps): Run[] {
  const runs: Run[] = [];
  const options: PlanOptions = {};
  for (const call of calls) {
    const before = runs.at(-1);
    const plan = (planned: Call) => deps.plan(planned, options);
    const run = deps.addRun(call, before ? planAfter(before, call, plan) : plan(call));
    run.subscribe(({ session, worktree }) => {
      if (session && worktree) options.worktreeFolder = session.cwd;
    });
    if (before) prepareDuring(before, run, () => plan(call), deps);
    runs.push(run);
  }
  return runs;
}

async function planAfter(before: Run, call: Call, plan: ChainDeps["plan"]): Promise<Plan | Refusal | undefined> {
  const { outcome, output } = await before.done;
  if (outcome !== "completed") return undefined;
  return plan({ ...call, prompt: call.prompt.split("{previous}").join(output) });
}

/** Boots the next step's child once this step's is up, so that the two do not compete while they start. */
function prepareDuring(before: Run, next: Run, planNext: () => Promise<Plan | Refusal>, deps: ChainDeps): void {
  const unsubscribe = before.subscribe(({ session }) => {
    if (!session) return;
    unsubscribe();
    const over = new AbortController();
    void next.done.then(() => over.abort());
    void planNext().then((plan) => deps.prepare(plan, over.signal), ignoreError("planning a step early"));
  });
}
