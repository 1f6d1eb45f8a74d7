import { clip, fairShare } from "../text.ts";
import type { Agent } from "./agent.ts";

const BUDGET = 8000;
const SHORTEST_USEFUL = 12;

/** The agents as the main model reads them: whole while they fit the budget, then cut evenly, down to names. */
export function listAgents(agents: Agent[]): string {
  const texts = agents.map(describe);
  const frame = agents.reduce((sum, { name }) => sum + `- ${name}: \n`.length, 0);
  const share = fairShare(
    texts.map((text) => text.length),
    BUDGET - frame,
  );
  if (share >= SHORTEST_USEFUL) {
    return agents.map(({ name }, index) => `- ${name}: ${clip(texts[index] ?? "", share)}`).join("\n");
  }
  const names = agents.map(({ name }) => name).join(", ");
  if (names.length <= BUDGET) return names;
  const more = ", and more: call any name to be told the nearest.";
  return names.slice(0, names.lastIndexOf(", ", BUDGET - more.length)) + more;
}

function describe({ description, isolation, sessionPreference, sessionHint }: Agent): string {
  const session = [sessionPreference, sessionHint].filter(Boolean).join(", ");
  return `${description}${isolation ? " (own git worktree)" : ""}${session ? ` (session: ${session})` : ""}`;
}
