import { WRITING_TOOLS } from "../names.ts";
import { type Guest, HOW_TO_LIFT, isGiven, type ToolPolicy, withoutTools } from "./protocol.ts";

/**
 * Gives other extensions the flags that the parent was started with. A flag that no extension here knows may be what
 * confines the parent, so the policy that is returned then allows only reading.
 */
export function passFlags({ session, config, flags, emit }: Guest): ToolPolicy {
  const { extensionRunner } = session;
  const policy = config.tools;
  const known = extensionRunner.getFlags();
  for (const [name, value] of Object.entries(flags)) {
    if (known.has(name)) extensionRunner.setFlagValue(name, known.get(name)?.type === "boolean" || value);
  }
  const lost = Object.keys(flags).filter((name) => !known.has(name));
  if (lost.length === 0 || !policy.limit) return policy;

  const reason = `the parent's --${lost.join(" and --")} belongs to an extension that this child does not load. ${HOW_TO_LIFT}`;
  if (policy.existsToWrite) throw new Error(`A call in a worktree needs to write, and ${reason}`);
  const taken = WRITING_TOOLS.filter((name) => isGiven(policy, name));
  for (const text of withoutTools(taken, reason)) emit({ type: "note", text });
  return { ...policy, limit: { withheld: WRITING_TOOLS, usable: [], reason } };
}
