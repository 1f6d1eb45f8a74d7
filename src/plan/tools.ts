// Which tools a child gets.

import type { Agent } from "../agents/agent.ts";
import { fold } from "../agents/dialects.ts";
import { type ToolPolicy, withoutTools } from "../guest/protocol.ts";
import { CONTROL_TOOL, SUBAGENT_TOOL } from "../names.ts";
import { matchesAny } from "../tool-filter.ts";
import type { Parent } from "./parent.ts";
import { DEFAULT_TOOLS } from "./powers.ts";

const GATEWAY = /^mcp(Script|__(?!.*(__|\*)).+)?$/;

interface ChosenTools {
  policy: ToolPolicy;
  notes: string[];
}

export function chooseTools(agent: Agent, parent: Parent): ChosenTools {
  const excluded = agent.excludeTools.flatMap((name) => spell(name, parent));
  // An adapter's gateways reach every MCP tool, so they cannot stay when one of those is excluded.
  const isOfMcp = (name: string) => name.startsWith("mcp__") || parent.adapterTools.includes(name);
  const excludesMcp = [...agent.excludeTools, ...excluded].some((name) => isOfMcp(name) && !GATEWAY.test(name));
  const gateways = excludesMcp ? parent.adapterTools.filter((name) => GATEWAY.test(name)) : [];
  const deny = [...parent.toolFilter.deny, ...excluded, ...gateways];
  if (matchesAny(deny, SUBAGENT_TOOL)) deny.push(CONTROL_TOOL);
  const { policy, notes } = agent.tools ? listedTools(agent, agent.tools, deny, parent) : inheritedTools(deny, parent);
  notes.push(...withoutTools(agent.omittedTools ?? []));
  if (!agent.tools) notes.push(...withoutTools(gateways, "an excluded MCP tool could be reached through that."));
  return { policy: { ...policy, limit: parent.toolLimit }, notes };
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
function spell(name: string, { tools, adapterTools }: Parent): string[] {
  // An MCP adapter offers a whole server as one tool, or its tools as `server_tool`.
  const [, server, tool] = /^mcp__(.+?)__(.+)$/.exec(name) ?? [];
  const spellings = [name, `${server}_${tool}`, ...(tool === "*" ? [`mcp__${server}`] : [])];
  const adapted = server ? adapterTools.filter((each) => matchesAny(spellings, each)) : [];
  if (adapted.length > 0) return adapted;
  if (name in tools || name.includes("*")) return [name];
  return [Object.keys(tools).find((each) => fold(each) === fold(name)) ?? name];
}
