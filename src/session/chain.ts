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

/** Adds one run for each step. A step is planned when its turn comes, since the one before may change what it needs. */
export function startChain(calls: Call[], deps: ChainDeps): Run[] {
  const runs: Run[] = [];
  for (const call of calls) {
    const before = runs.at(-1);
    const run = deps.addRun(call, before ? planAfter(before, call, deps) : deps.plan(call));
    if (before) prepareDuring(before, run, call, deps);
    runs.push(run);
  }
  return runs;
}

async function planAfter(before: Run, call: Call, deps: ChainDeps): Promise<Plan | Refusal | undefined> {
  const { outcome, output } = await before.done;
  if (outcome !== "completed") return undefined;
  return deps.plan({ ...call, prompt: call.prompt.split("{previous}").join(output) });
}

/** Boots the next step's child once this step's is up, so that the two do not compete while they start. */
function prepareDuring(before: Run, next: Run, call: Call, deps: ChainDeps): void {
  const unsubscribe = before.subscribe(({ session }) => {
    if (!session) return;
    unsubscribe();
    const over = new AbortController();
    void next.done.then(() => over.abort());
    void deps.plan(call).then((plan) => deps.prepare(plan, over.signal), ignoreError("planning a step early"));
  });
}
