import { ignoreError } from "../log.ts";
import { type Call, fillPlaceholders } from "../plan/call.ts";
import type { Plan, PlanOptions } from "../plan/plan.ts";
import type { Run } from "../run/run.ts";

/** What a chain needs from its session. */
interface ChainDeps {
  /** Plans a step as things are at this moment. */
  plan(call: Call, options?: PlanOptions): Promise<Plan | Error>;
  /** Adds a run that waits for its plan, and is skipped if there is none. */
  addRun(call: Call, plan: Promise<Plan | Error | undefined>): Run;
  prepare(plan: Plan | Error, until: AbortSignal): void;
}

/**
 * Adds the runs of each step, which has several when it has items. A step is planned when its turn comes, since the
 * one before may change what it needs. The steps after one with a worktree work in that worktree.
 */
export function startChain(steps: Call[][], deps: ChainDeps): Run[] {
  const all: Run[] = [];
  const options: PlanOptions = {};
  let before: Run[] = [];
  for (const calls of steps) {
    const previous = before.length > 0 ? answersOf(before) : undefined;
    const plan = (call: Call, answers?: string) => deps.plan(fillPlaceholders(call, answers), { ...options });
    const runs = calls.map((call) => {
      const planned = previous?.then((answers) => (answers === undefined ? undefined : plan(call, answers)));
      return deps.addRun(fillPlaceholders(call), planned ?? plan(call));
    });
    const [[call], [run], [earlier]] = [calls, runs, before];
    // The runs of a step with items have a worktree each, so none of those is the chain's.
    run?.subscribe(({ session, worktree }) => {
      if (session && worktree && runs.length === 1) options.worktreeFolder = session.cwd;
    });
    if (call && run && earlier) prepareDuring(earlier, run, () => plan(call), deps);
    all.push(...runs);
    before = runs;
  }
  return all;
}

/** What `{previous}` stands for after a step, or undefined when any of its runs did not complete. */
async function answersOf(runs: Run[]): Promise<string | undefined> {
  const results = await Promise.all(runs.map((run) => run.done));
  if (results.some(({ outcome }) => outcome !== "completed")) return undefined;
  const answers = results.map(({ call: { item }, output, worktree }) => {
    // The next step cannot work in the worktrees of all the items, so it is told where they are.
    const place = worktree ? `\nIts work is in ${worktree.path}` : "";
    return item === undefined ? output : `[${item}]\n${output}${place}`;
  });
  return answers.join("\n\n");
}

/** Boots the next step's child once this step's is up, so that the two do not compete while they start. */
function prepareDuring(before: Run, next: Run, planNext: () => Promise<Plan | Error>, deps: ChainDeps): void {
  const unsubscribe = before.subscribe(({ session }) => {
    if (!session) return;
    unsubscribe();
    const over = new AbortController();
    void next.done.then(() => over.abort());
    void planNext().then((plan) => deps.prepare(plan, over.signal), ignoreError("planning a step early"));
  });
}
