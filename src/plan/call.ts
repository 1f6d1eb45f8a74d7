import type * as library from "../library.d.ts";
import { RULES } from "../settings.ts";
import { oneLine } from "../text.ts";
import { parseSchema } from "./schema.ts";

export interface Call extends library.Call {
  /** One run is made for each. */
  items?: string[];
  /** The one of `items` that this run is for. */
  item?: string;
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
  if (call.schema !== undefined) parseSchema(call.schema);
  if (call.items?.length) checkItems(call, call.items);
  const handle = handleOf(call);
  if (handle && [...handle].length > MAX_HANDLE)
    throw new Error(`"session" is over ${MAX_HANDLE} characters; shorten it.`);
  if (handle && !saved) throw new Error('"session" needs a saved parent session, and this one is not; leave it out.');
}

/** Replaces `{item}`, and `{previous}` in a chain's prompt. Placeholders in what is put in stay as they are. */
export function fillPlaceholders(call: Call, previous?: string): Call {
  const { item, cwd, session, prompt } = call;
  const fill = (text: string, values: Record<string, string | undefined>) =>
    text.replace(/\{(item|previous)\}/g, (whole, name) => values[name] ?? whole);
  return {
    ...call,
    cwd: cwd && fill(cwd, { item }),
    session: session && fill(session, { item }),
    prompt: fill(prompt, { item, previous }),
  };
}

export function handleOf(call: Call): string | undefined {
  return call.session?.trim() || undefined;
}

export function labelOf(call: Call): string {
  // The end of a path tells it from its neighbours.
  const item = oneLine(call.item ?? "", 1000).replace(/^.{2,}(.{28})$/u, "…$1");
  return item || oneLine(call.name ?? "", 29) || oneLine(call.session ?? "", 29) || oneLine(call.prompt, 29);
}

function checkItems({ prompt, cwd = "", session }: Call, items: string[]): void {
  if (!items.every((item) => typeof item === "string" && item.trim()))
    throw new Error('"items" must be strings that are not blank.');
  if (!`${prompt} ${cwd}`.includes("{item}")) throw new Error('"items" needs {item} in the prompt, where each is put.');
  if (session && items.length > 1 && !session.includes("{item}"))
    throw new Error('The runs of "items" cannot share a session; put {item} in its handle.');
}
