import { existsSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../errors.ts";
import { isInside } from "../paths.ts";
import { type Call, checkCall, fillPlaceholders } from "../plan/call.ts";
import type { Parent } from "../plan/parent.ts";
import type { Plan } from "../plan/plan.ts";
import type { Snapshot } from "../run/snapshot.ts";

export interface StartRequest {
  calls: Call[];
  chain?: boolean;
  background?: boolean;
}

const MAX_RUNS = 200;

type FindRun = (id: string) => Snapshot | undefined;

/** Returns each call's runs, as calls of their own. Throws when the request is malformed. */
export function expandRequest({ calls }: StartRequest, parent: Parent, findRun: FindRun): Call[][] {
  const total = calls.reduce((sum, { items }) => sum + (items?.length || 1), 0);
  if (total > MAX_RUNS) throw new Error(`A request may have ${MAX_RUNS} runs, and this has ${total}; split it.`);
  return calls.map((call, index) => {
    try {
      checkCall(call, parent.sessionFile !== undefined);
      const { items, ...rest } = call;
      const runs = items?.length ? items.map((item) => ({ ...rest, item })) : [rest];
      return runs.map((run) => withRunFolder(run, findRun));
    } catch (error) {
      throw new Error(`Call ${index + 1}: ${messageOf(error)}`);
    }
  });
}

/** A `cwd` that is a run's id, or starts with one, stands for that run's worktree. Throws if it has none. */
export function withRunFolder(call: Call, findRun: FindRun): Call {
  const [id = "", ...below] = fillPlaceholders(call).cwd?.trim().split("/") ?? [];
  const run = findRun(id);
  if (!run) return call;
  const path = run.worktree?.path;
  if (!path || !existsSync(path)) {
    const cause =
      run.status === "idle" ? "it changed nothing there, or its work was applied or discarded" : "none is made yet";
    throw new Error(`"cwd" names run ${id}, which has no worktree: ${cause}.`);
  }
  const folder = run.session && isInside(path, run.session.cwd) ? run.session.cwd : path;
  return { ...call, cwd: join(folder, ...below) };
}

/** Throws when two calls that would run at once are in the same conversation. */
export function checkSessionsDiffer(plans: (Plan | Error)[]): void {
  const files = plans.map((plan) => (plan instanceof Error ? undefined : plan.session?.file));
  const second = files.findIndex((file, index) => file && files.indexOf(file) < index);
  if (second < 0) return;
  const first = files.indexOf(files[second]);
  throw new Error(`Calls ${first + 1} and ${second + 1} share a session; chain them, or use two handles.`);
}
