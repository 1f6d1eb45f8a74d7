import type { AgentSession } from "@earendil-works/pi-coding-agent";
import { allows } from "../tool-filter.ts";
import type { Emit, ExtensionFlags, ToolPolicy } from "./protocol.ts";
import { HOW_TO_LIFT, WRITING_TOOLS, withoutToolsNote } from "./protocol.ts";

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
