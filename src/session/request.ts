import { messageOf } from "../errors.ts";
import { type Call, checkCall } from "../plan/call.ts";
import type { Parent } from "../plan/parent.ts";
import type { Plan } from "../plan/plan.ts";

export interface StartRequest {
  calls: Call[];
  chain?: boolean;
  background?: boolean;
}

const MAX_RUNS = 200;

/** Returns each call's runs, as calls of their own. Throws when the request is malformed. */
export function expandRequest({ calls }: StartRequest, parent: Parent): Call[][] {
  const total = calls.reduce((sum, { items }) => sum + (items?.length || 1), 0);
  if (total > MAX_RUNS) throw new Error(`A request may have ${MAX_RUNS} runs, and this has ${total}; split it.`);
  return calls.map((call, index) => {
    try {
      checkCall(call, parent.sessionFile !== undefined);
    } catch (error) {
      throw new Error(`Call ${index + 1}: ${messageOf(error)}`);
    }
    const { items, ...rest } = call;
    return items?.length ? items.map((item) => ({ ...rest, item })) : [rest];
  });
}

/** Throws when two calls that would run at once are in the same conversation. */
export function checkSessionsDiffer(plans: (Plan | Error)[]): void {
  const files = plans.map((plan) => (plan instanceof Error ? undefined : plan.session?.file));
  const second = files.findIndex((file, index) => file && files.indexOf(file) < index);
  if (second < 0) return;
  const first = files.indexOf(files[second]);
  throw new Error(`Calls ${first + 1} and ${second + 1} share a session; chain them, or use two handles.`);
}
