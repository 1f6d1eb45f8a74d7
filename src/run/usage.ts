// What children spend.
import type { Usage } from "@earendil-works/pi-ai";
import type { ChildRecord } from "../child/child.ts";

export interface Spend {
  /** Absent for what a tool or a compaction spent. */
  by?: { provider: string; model: string };
  usage: Usage;
}

/** Each thing that a child pays for shows in exactly one of these records. */
export function spendOf(record: ChildRecord): Spend | undefined {
  let spend: Partial<Spend> = {};
  if (record.type === "message_end" && record.message.role === "assistant") {
    const { provider, model, responseModel, usage } = record.message;
    spend = { by: { provider, model: responseModel ?? model }, usage };
  } else if (record.type === "entry_appended" && record.entry.type === "usage") {
    spend = { by: { provider: record.entry.provider, model: record.entry.model }, usage: record.entry.usage };
  } else if (record.type === "tool_execution_end" || record.type === "compaction_end") {
    spend = { usage: record.result?.usage };
  }
  return spend.usage && { by: spend.by, usage: addUsage(spend.usage) };
}

/** The sum, as a whole Usage whatever the parts lack: Pi's footer fails on anything less. */
export function addUsage(...parts: Usage[]): Usage {
  const sum = (pick: (usage: Usage) => number) => parts.reduce((total, part) => total + (Number(pick(part)) || 0), 0);
  const byKind = (of: (usage: Usage) => Usage | Usage["cost"] | undefined) => ({
    input: sum((part) => of(part)?.input ?? 0),
    output: sum((part) => of(part)?.output ?? 0),
    cacheRead: sum((part) => of(part)?.cacheRead ?? 0),
    cacheWrite: sum((part) => of(part)?.cacheWrite ?? 0),
  });
  const cost = { ...byKind((part) => part.cost), total: sum((part) => part.cost?.total) };
  return { ...byKind((part) => part), totalTokens: sum((part) => part.totalTokens), cost };
}
