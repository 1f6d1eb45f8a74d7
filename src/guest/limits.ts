import { appendFileSync, rmSync } from "node:fs";
import type { SessionManager } from "@earendil-works/pi-coding-agent";
import { textOf } from "../files.ts";
import type { Budget } from "../guards.ts";
import { logError } from "../log.ts";
import { USAGE_KIND } from "../names.ts";
import { budgetFileOf, type Guest, type GuestEvent, TIME_LOW_COMMAND, WARN_AT } from "./protocol.ts";

type LimitEvent = Extract<GuestEvent, { type: "limit" }>;

/** Ends the run before a request that is over a limit. */
export function enforceLimits(guest: Guest): void {
  const { pi, config, emit } = guest;
  const { maxTurns = Number.POSITIVE_INFINITY } = config;
  const budgetUsed = trackBudgets(guest);
  const warned = new Set<string>();
  let turns = 0;
  let isTimeLow = false;
  let hasAnswered = false;
  const reachedLimit = (): LimitEvent | undefined => {
    // This comes first, since it also records what the last turn cost.
    const spent = budgetUsed(1);
    if (turns >= maxTurns) return { type: "limit", outcome: "turn_limit", limit: maxTurns };
    return spent && { type: "limit", outcome: "cost_limit", limit: spent.limit };
  };

  pi.on("turn_start", (_event, ctx) => {
    hasAnswered = false;
    const event = reachedLimit();
    if (!event) return;
    emit(event);
    ctx.abort();
  });

  pi.on("turn_end", ({ outcome, toolResults, entries }) => {
    if (outcome === "completed") turns++;
    if (reachedLimit() || toolResults.length === 0) return undefined;
    const low = { turns: turns >= Math.floor(maxTurns * WARN_AT), budget: budgetUsed(WARN_AT), time: isTimeLow };
    const news = Object.entries(low).flatMap(([name, isLow]) => (isLow && !warned.has(name) ? name : []));
    if (news.length === 0) return undefined;
    for (const name of news) warned.add(name);
    const content = `You are running out of ${news.join(" and ")}. Wrap up now: answer with what you have and what is left.`;
    return { entries: [...entries, { type: "custom_message", customType: "subagent-limit", content, display: true }] };
  });

  // Compaction and cache warming are no turns, but they cost too. After the answer, the next run compacts if it must.
  pi.on("agent_end", () => {
    hasAnswered = true;
  });
  pi.on("session_before_compact", ({ reason, willRetry }) => {
    const isNeedless = hasAnswered && !willRetry && reason !== "manual";
    return isNeedless || reachedLimit() ? { cancel: true } : undefined;
  });
  pi.on("cache_warming_decision", () => (reachedLimit() ? { action: "stop" } : undefined));

  pi.registerCommand(TIME_LOW_COMMAND, {
    async handler() {
      isTimeLow = true;
    },
  });
}

/**
 * Adds what this child spends to its own budget and to those above it. They are files, so that every child in the tree
 * sees the total before each request. Returns the function that finds a budget of which at least `share` is used.
 */
function trackBudgets({ pi, session, config: { budgets: above, maxCost, sessionFile } }: Guest) {
  const own = maxCost !== undefined && sessionFile ? [{ file: budgetFileOf(sessionFile), limit: maxCost }] : [];
  for (const { file } of own) rmSync(file, { force: true });
  const budgets = [...own, ...above];
  process.env.PI_SUBAGENT_BUDGETS = JSON.stringify(budgets);
  const newCost = costMeter(session.sessionManager);
  let ownTotal = 0;
  const record = () => {
    const cost = newCost();
    ownTotal += cost;
    if (cost > 0) for (const budget of budgets) addTo(budget, cost);
  };
  if (budgets.length > 0) pi.on("tool_execution_start", record);
  return (share: number) => {
    record();
    return budgets.find((budget) => Math.max(ownTotal, totalOf(budget)) >= budget.limit * share);
  };
}

/** On a full disk, each child is still held to the limit by what it has spent itself. */
function addTo({ file }: Budget, cost: number): void {
  try {
    appendFileSync(file, `${cost}\n`);
  } catch (error) {
    logError("recording a cost", error);
  }
}

function totalOf({ file }: Budget): number {
  const lines = textOf(file).split("\n");
  return lines.reduce((sum, line) => sum + Number(line), 0);
}

/** Returns the function that says what the session has cost since its last call. Subagents count their own cost. */
function costMeter(sessionManager: SessionManager): () => number {
  let counted = sessionManager.getLeafId();
  return () => {
    let cost = 0;
    let entry = sessionManager.getLeafEntry();
    for (; entry && entry.id !== counted; entry = sessionManager.getEntry(entry.parentId ?? "")) {
      const spender = entry.type === "message" ? entry.message : entry;
      const isSubagents = entry.type === "usage" && entry.kind === USAGE_KIND;
      if (!isSubagents && "usage" in spender) cost += spender.usage?.cost.total || 0;
    }
    counted = sessionManager.getLeafId();
    return cost;
  };
}
