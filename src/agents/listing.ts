import { READ_ONLY_TOOLS } from "../names.ts";
import { clip, fairShare } from "../text.ts";
import { matchesAny } from "../tool-filter.ts";
import type { Agent } from "./agent.ts";

const BUDGET = 8000;
const SHORTEST_USEFUL = 12;

/** The agents as the main model reads them: whole while they fit the budget, then cut evenly, down to names. */
export function listAgents(all: Agent[]): string {
  const agents = all.filter(({ userOnly }) => !userOnly);
  const texts = agents.map(describe);
  const frame = agents.reduce((sum, agent) => sum + lineOf(agent, "\n").length, 0);
  const share = fairShare(texts, (text) => text.length, BUDGET - frame);
  if (share >= SHORTEST_USEFUL) {
    return agents.map((agent, index) => lineOf(agent, clip(texts[index] ?? "", share))).join("\n");
  }
  const names = agents.map(({ name }) => name).join(", ");
  if (names.length <= BUDGET) return names;
  const more = ", and more: call any name to be told the nearest.";
  return names.slice(0, names.lastIndexOf(", ", BUDGET - more.length)) + more;
}

function lineOf(agent: Agent, text: string): string {
  return `- ${agent.name}: ${text}${limitsOf(agent)}`;
}

function describe({ description, isolation, sessionPreference, sessionHint }: Agent): string {
  const session = [sessionPreference, sessionHint].filter(Boolean).join(", ");
  return `${description}${isolation ? " (own git worktree)" : ""}${session ? ` (session advice: ${session})` : ""}`;
}

/** An agent with a shell can also write, so nothing is said of it. */
function limitsOf({ tools = ["*"], excludeTools = [] }: Agent): string {
  const has = (tool: string) => matchesAny(tools, tool) && !matchesAny(excludeTools, tool);
  if (has("bash") || (tools.includes("powershell") && has("powershell"))) return "";
  if (has("edit") || has("write")) return " (no shell)";
  const onlyReads = tools.every((tool) => READ_ONLY_TOOLS.includes(tool) || excludeTools.includes(tool));
  return onlyReads ? " (read-only, no shell)" : " (no shell, no edits)";
}
