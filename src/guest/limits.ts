import type { ExtensionAPI, SessionManager } from "@earendil-works/pi-coding-agent";
import type { Emit, GuestCommand } from "./protocol.ts";
import { type GuestConfig, WARN_AT } from "./protocol.ts";

/** Ends the run before a request that is over a limit. Returns the handler of the parent's commands. */
export function enforceLimits(
  pi: ExtensionAPI,
  sessionManager: SessionManager,
  { maxTurns = Number.POSITIVE_INFINITY, maxCost = Number.POSITIVE_INFINITY }: GuestConfig,
  emit: Emit,
): (command: GuestCommand) => void {
  const cost = costMeter(sessionManager);
  const warned = new Set<string>();
  let turns = 0;
  let timeLow = false;
  let answered = false;
  const reached = () => (turns >= maxTurns ? "turn_limit" : cost() >= maxCost ? "cost_limit" : undefined);

  pi.on("turn_start", (_event, ctx) => {
    answered = false;
    const outcome = reached();
    if (!outcome) return;
    emit({ type: "limit", outcome });
    ctx.abort();
  });

  pi.on("turn_end", ({ outcome, toolResults, entries }) => {
    if (outcome === "completed") turns++;
    if (toolResults.length === 0 || reached()) return undefined;
    const low = { turns: turns >= Math.floor(maxTurns * WARN_AT), budget: cost() >= maxCost * WARN_AT, time: timeLow };
    const news = Object.entries(low).flatMap(([name, isLow]) => (isLow && !warned.has(name) ? name : []));
    if (news.length === 0) return undefined;
    for (const name of news) warned.add(name);
    const content = `You are running out of ${news.join(" and ")}. Wrap up now: answer with what you have and what is left.`;
    return { entries: [...entries, { type: "custom_message", customType: "subagent-limit", content, display: true }] };
  });

  // Compaction and cache warming are no turns, but they cost too. After the answer, the next run compacts if it needs to.
  pi.on("agent_end", () => {
    answered = true;
  });
  pi.on("session_before_compact", ({ willRetry }) =>
    reached() || (answered && !willRetry) ? { cancel: true } : undefined,
  );
  pi.on("cache_warming_decision", () => (reached() ? { action: "stop" } : undefined));

  return () => {
    timeLow = true;
  };
}

/** Counts the dollars spent from now on. It reads the session, so that compaction and this child's own children count. */
function costMeter(sessionManager: SessionManager): () => number {
  let counted = sessionManager.getLeafId();
  let total = 0;
  return () => {
    let entry = sessionManager.getLeafEntry();
    for (; entry && entry.id !== counted; entry = sessionManager.getEntry(entry.parentId ?? "")) {
      const spender = entry.type === "message" ? entry.message : entry;
      total += ("usage" in spender && spender.usage?.cost.total) || 0;
    }
    counted = sessionManager.getLeafId();
    return total;
  };
}
