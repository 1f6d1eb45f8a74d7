// Keeps what other extensions restrict in the parent restricted in the child.

import { readFileSync } from "node:fs";
import { basename, resolve } from "node:path";
import type { AgentSession, Extension, ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { allows } from "../tool-filter.ts";
import type { Emit, ExtensionFlags, ToolPolicy } from "./protocol.ts";
import { HOW_TO_LIFT, WRITING_TOOLS, withoutToolsNote } from "./protocol.ts";

const PATH_TOOLS = ["read", "write", "edit", "grep", "find", "ls"];

/**
 * Gives other extensions the flags that the parent was started with. A flag that no extension here knows may be what
 * confines the parent, so the policy that is returned then allows only reading.
 */
export function passFlags(
  { extensionRunner }: AgentSession,
  flags: ExtensionFlags,
  policy: ToolPolicy,
  emit: Emit,
): ToolPolicy {
  const known = extensionRunner.getFlags();
  for (const [name, value] of Object.entries(flags)) {
    if (known.has(name)) extensionRunner.setFlagValue(name, known.get(name)?.type === "boolean" || value);
  }
  const lost = Object.keys(flags).filter((name) => !known.has(name));
  if (lost.length === 0 || !policy.limit) return policy;

  const reason = `the parent's --${lost.join(" and --")} belongs to an extension that this child does not load. ${HOW_TO_LIFT}`;
  if (policy.existsToWrite) throw new Error(`A call in a worktree needs to write, and ${reason}`);
  const wasGiven = (name: string) =>
    allows(policy, name) && (policy.inherited?.[name] ?? !policy.inherited) && !policy.limit?.withheld.includes(name);
  const taken = WRITING_TOOLS.filter(wasGiven);
  if (taken.length > 0) emit({ type: "note", text: withoutToolsNote(taken, reason) });
  return { ...policy, limit: { withheld: WRITING_TOOLS, usable: [], reason } };
}

/** Gates judge a path by its text or from the working folder, and read their rules there. Throws if those are lost. */
export function protectElsewhere(pi: ExtensionAPI, session: AgentSession, rulesLeftBehind: string[]): void {
  const hasGates = session.resourceLoader.getExtensions().extensions.slice(1).some(isGate);
  const lost = rulesLeftBehind.find((file) => hasGates || setsUpShell(file));
  if (lost)
    throw new Error(
      `The rules in ${lost} would not hold in another folder; leave out "cwd", and name the folder in the prompt.`,
    );
  pi.on("tool_call", ({ toolName, input }, { cwd }) => {
    const fields: Record<string, unknown> = input;
    // Pi gives a leading ~ and @ meanings of their own.
    if (PATH_TOOLS.includes(toolName) && typeof fields.path === "string" && !fields.path.startsWith("~")) {
      fields.path = resolve(cwd, fields.path.replace(/^@/, ""));
    }
  });
}

function isGate({ path, handlers, tools }: Extension): boolean {
  return !path.startsWith("builtin:") && (handlers.has("tool_call") || WRITING_TOOLS.some((name) => tools.has(name)));
}

/** Pi itself can run every command through a sandbox, with no extension. */
function setsUpShell(file: string): boolean {
  return basename(file) === "settings.json" && /"shell(CommandPrefix|Path)"/.test(readFileSync(file, "utf8"));
}
