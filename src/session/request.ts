import { messageOf } from "../errors.ts";
import type { Call } from "../plan/call.ts";
import { checkCall } from "../plan/call.ts";
import type { Parent } from "../plan/parent.ts";
import type { Plan, Refusal } from "../plan/plan.ts";
import { isRefusal } from "../plan/plan.ts";

export interface StartRequest {
  calls: Call[];
  chain?: boolean;
  background?: boolean;
}

/** Throws when any call of the request is malformed. */
export function checkRequest({ calls }: StartRequest, parent: Parent): void {
  for (const [index, call] of calls.entries()) {
    try {
      checkCall(call, parent.sessionFile !== undefined);
    } catch (error) {
      throw new Error(`Call ${index + 1}: ${messageOf(error)}`);
    }
  }
}

/** Throws when two calls that would run at once are in the same conversation. */
export function checkSessionsDiffer(plans: (Plan | Refusal)[]): void {
  const files = plans.map((plan) => (isRefusal(plan) ? undefined : plan.session?.file));
  const second = files.findIndex((file, index) => file && files.indexOf(file) < index);
  if (second < 0) return;
  const first = files.indexOf(files[second]);
  throw new Error(`Calls ${first + 1} and ${second + 1} share a session; chain them, or use two handles.`);
}
