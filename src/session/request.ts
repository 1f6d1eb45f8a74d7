import { messageOf } from "../errors.ts";
import type { Call } from "../plan/call.ts";
import { checkCall } from "../plan/call.ts";
import type { Parent } from "../plan/parent.ts";
import type { Plan, Refusal } from "../plan/plan.ts";
import { planCall } from "../plan/plan.ts";
import type { Run, RunOptions } from "../run/run.ts";
import type { Supervisor } from "../supervisor/supervisor.ts";

export interface StartRequest {
  calls: Call[];
  chain?: boolean;
  background?: boolean;
}

/** Starts one run for each call, in order. A malformed request throws before any of them exists. */
export async function startCalls(
  supervisor: Supervisor,
  parent: Parent,
  request: StartRequest,
  signal?: AbortSignal,
): Promise<Run[]> {
  const { calls, chain, background } = request;
  for (const [index, call] of calls.entries()) {
    try {
      checkCall(call, parent.sessionFile !== undefined);
    } catch (error) {
      throw new Error(`Call ${index + 1}: ${messageOf(error)}`);
    }
  }
  const plans = await Promise.all(calls.map((call) => planCall(call, parent, { keep: background })));
  const options = { background, signal: background ? undefined : signal };
  if (chain) return startChain(supervisor, plans, options);

  const files = plans.map((plan) => ("session" in plan ? plan.session?.file : undefined));
  const twice = files.findIndex((file, index) => file && files.indexOf(file) < index);
  if (twice >= 0) {
    throw new Error(
      `Calls ${files.indexOf(files[twice]) + 1} and ${twice + 1} share a session; chain them, or use two handles.`,
    );
  }
  return plans.map((plan) => supervisor.start(plan, options));
}

function startChain(
  supervisor: Supervisor,
  plans: (Plan | Refusal)[],
  { signal, background }: Partial<RunOptions>,
): Run[] {
  const runs: Run[] = [];
  for (const plan of plans) {
    const before = runs.at(-1);
    const prompt = before?.done.then(({ outcome, output }) =>
      outcome === "completed" ? plan.call.prompt.split("{previous}").join(output) : undefined,
    );
    const run = supervisor.start(plan, { background, prompt, signal });
    if (before) prepareAfter(before, run, plan, supervisor);
    runs.push(run);
  }
  return runs;
}

/** Starts the next step's child once this step's is up, so that the two do not compete while they start. */
function prepareAfter(before: Run, next: Run, plan: Plan | Refusal, supervisor: Supervisor): void {
  const unsubscribe = before.subscribe(({ session }) => {
    if (!session) return;
    unsubscribe();
    const over = new AbortController();
    void next.done.then(() => over.abort());
    supervisor.prepare(plan, over.signal);
  });
}
