// Which tools a child gets.

import type { Agent } from "../agents/agent.ts";
import { fold } from "../agents/dialects.ts";
import type { ToolPolicy } from "../guest/protocol.ts";
import { CONTROL_TOOL, SUBAGENT_TOOL } from "../names.ts";
import type { ToolFilter } from "../tool-filter.ts";
import { matchesAny } from "../tool-filter.ts";
import type { Parent } from "./parent.ts";

export interface ChosenTools {
  policy: ToolPolicy;
  notes: string[];
}

export function chooseTools(agent: Agent, parent: Parent): ChosenTools {
  const known = Object.keys(parent.tools);
  const spell = (name: string) =>
    known.includes(name) || name.includes("*") ? name : (known.find((each) => fold(each) === fold(name)) ?? name);
  const limits = limitsOf(parent);
  const deny = [...limits.deny, ...agent.excludeTools.map(spell)];
  if (!agent.tools) {
    // The child declares the control tool when it has something of its own to control.
    const { [CONTROL_TOOL]: _, ...inherited } = parent.tools;
    const allow = limits.allow && [...limits.allow, ...known];
    return { policy: { allow, deny, required: [], inherited }, notes: [] };
  }

  const named = agent.tools.map(spell);
  const excluded = named.filter((name) => matchesAny(limits.deny, name));
  const mayDelegate = parent.guards.depth + 1 < parent.guards.maxDepth;
  const tools = named.filter((name) => !matchesAny(deny, name) && (mayDelegate || name !== SUBAGENT_TOOL));
  const allow = tools.includes(SUBAGENT_TOOL) ? [...tools, CONTROL_TOOL] : tools;
  const required = tools.filter((name) => !name.includes("*") && name !== CONTROL_TOOL);
  const notes = excluded.length > 0 ? [`It ran without ${excluded.join(", ")}, which --exclude-tools takes away.`] : [];
  return { policy: { allow, deny, required }, notes };
}

/** The filter that the parent's own tools went through. A list of `+name` and `-name` only edits the defaults. */
function limitsOf({ guards, flags }: Parent): ToolFilter {
  const editsDefaults = flags.tools?.some((name) => /^[+-]/.test(name));
  const listed = editsDefaults ? undefined : flags.tools;
  const allow = listed ?? (flags.noTools ? [] : undefined);
  return { allow: allow ?? guards.tools?.allow, deny: [...(flags.excludeTools ?? []), ...(guards.tools?.deny ?? [])] };
}
