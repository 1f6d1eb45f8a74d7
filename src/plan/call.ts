import { RULES } from "../settings.ts";
import { oneLine } from "../text.ts";

/** One piece of work for one agent. */
export interface Call {
  agent: string;
  name?: string;
  model?: string;
  cwd?: string;
  isolation?: "worktree";
  session?: string;
  initialContext?: "empty" | "parent";
  inactivityTimeout?: number;
  timeout?: number;
  prompt: string;
}

const MAX_HANDLE = 120;

/** Throws when a call is malformed. `saved` is whether the parent's own session is. */
export function checkCall(call: Call, saved: boolean): void {
  if (!call.agent?.trim()) throw new Error('"agent" is blank; name one of the listed agents.');
  if (!call.prompt?.trim()) throw new Error('"prompt" is blank; say what the agent should do.');
  if (call.isolation !== undefined && call.isolation !== "worktree")
    throw new Error(`"isolation" must be "worktree", not "${oneLine(String(call.isolation), 50)}"; or leave it out.`);
  for (const key of ["inactivityTimeout", "timeout"] as const) {
    const [expected, holds] = RULES[key];
    if (call[key] !== undefined && !holds(call[key]))
      throw new Error(`"${key}" must be ${expected}, not ${call[key]}.`);
  }
  const handle = handleOf(call);
  if (handle && [...handle].length > MAX_HANDLE)
    throw new Error(`"session" is over ${MAX_HANDLE} characters; shorten it.`);
  if (handle && !saved) throw new Error('"session" needs a saved parent session, and this one is not; leave it out.');
}

export function handleOf(call: Call): string | undefined {
  return call.session?.trim() || undefined;
}

export function labelOf(call: Call): string {
  return oneLine(call.name ?? "", 29) || oneLine(call.session ?? "", 29) || oneLine(call.prompt, 29);
}
