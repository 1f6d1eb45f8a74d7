// Which tools a child gets.

import type { Agent } from "../agents/agent.ts";
import { fold } from "../agents/dialects.ts";
import { type ToolPolicy, withoutTools } from "../guest/protocol.ts";
import { CONTROL_TOOL, SUBAGENT_TOOL } from "../names.ts";
import { matchesAny } from "../tool-filter.ts";
import type { Parent } from "./parent.ts";
import { DEFAULT_TOOLS } from "./powers.ts";

interface ChosenTools {
  policy: ToolPolicy;
  notes: string[];
}

export function chooseTools(agent: Agent, parent: Parent): ChosenTools {
  const deny = [...parent.toolFilter.deny, ...agent.excludeTools.flatMap((name) => spell(name, parent))];
  if (matchesAny(deny, SUBAGENT_TOOL)) deny.push(CONTROL_TOOL);
  const { policy, notes } = agent.tools ? listedTools(agent, agent.tools, deny, parent) : inheritedTools(deny, parent);
  return {
    policy: { ...policy, limit: parent.toolLimit },
    notes: [...notes, ...withoutTools(agent.omittedTools ?? [])],
  };
}

function inheritedTools(deny: string[], { tools, toolFilter, toolLimit, mayWrite }: Parent): ChosenTools {
  const added = toolLimit ? [] : DEFAULT_TOOLS;
  const inherited = { ...tools, ...Object.fromEntries(added.map((name) => [name, true])) };
  const allow = toolFilter.allow && [...toolFilter.allow, ...Object.keys(inherited)];
  const lost = DEFAULT_TOOLS.filter((name) => toolLimit?.withheld.includes(name) && !matchesAny(deny, name));
  const notes = mayWrite ? [] : withoutTools(lost, toolLimit?.reason);
  return { policy: { allow, deny, inherited, required: [], optional: [] }, notes };
}

function listedTools(agent: Agent, written: string[], deny: string[], parent: Parent): ChosenTools {
  const { guards, toolFilter, toolLimit } = parent;
  const named = written.flatMap((name) => spell(name, parent));
  const mayDelegate = guards.depth + 1 < guards.maxDepth;
  const wanted = named.filter((name) => !matchesAny(deny, name) && (mayDelegate || name !== SUBAGENT_TOOL));
  const excluded = named.filter((name) => matchesAny(toolFilter.deny, name));
  const withheld = toolLimit?.withheld.filter((name) => wanted.includes(name)) ?? [];
  const optional = wanted.filter((name) => agent.optionalTools?.some((each) => spell(each, parent).includes(name)));
  const isRequired = (name: string) => !name.includes("*") && ![CONTROL_TOOL, ...optional, ...withheld].includes(name);
  const allow = wanted.includes(SUBAGENT_TOOL) ? [...wanted, CONTROL_TOOL] : wanted;
  const notes = [
    ...withoutTools(excluded, "its parent's --exclude-tools or excludeTools takes that away."),
    ...withoutTools(withheld, toolLimit?.reason),
  ];
  return { policy: { allow, deny, required: wanted.filter(isRequired), optional }, notes };
}

/** The names that an agent's `name` stands for here. Letter case and punctuation do not tell tools apart. */
function spell(name: string, { tools }: Parent): string[] {
  // An MCP adapter may offer a whole server as one tool.
  const server = /^(mcp__.+)__\*$/.exec(name)?.[1];
  if (server && server in tools)
    return Object.keys(tools).filter((each) => each === server || matchesAny([name], each));
  if (name in tools || name.includes("*")) return [name];
  return [Object.keys(tools).find((each) => fold(each) === fold(name)) ?? name];
}
