import type { ToolCall } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Call } from "../plan/call.ts";
import { checkCall } from "../plan/call.ts";
import { planCall } from "../plan/plan.ts";
import type { StartRequest } from "../session/request.ts";
import type { Host } from "../session/session.ts";
import { BATCH, withoutBlanks } from "./schemas.ts";

/** Returns the watcher of a streaming `subagent` call. It starts each call's child as soon as its prompt begins. */
export function anticipator(host: Host): (block: ToolCall, ctx: ExtensionContext) => Promise<void> {
  let turn = new AbortController();
  /** How many calls of each tool call have been seen. */
  const seen = new Map<string, number>();
  const endTurn = () => {
    if (seen.size === 0) return;
    turn.abort();
    turn = new AbortController();
    seen.clear();
  };
  // Not turn_end: merely listening to that makes Pi copy the whole session twice a turn.
  host.pi.on("turn_start", endTurn);
  host.pi.on("agent_end", endTurn);

  return async (block, ctx) => {
    const { calls, chain, background } = block.arguments as Partial<StartRequest>;
    const known = Array.isArray(calls) ? calls.slice(0, chain ? 1 : BATCH.maxItems) : [];
    const begun = known.findLastIndex((call) => call?.agent && call.prompt?.trim?.()) + 1;
    const fresh = known.slice(seen.get(block.id) ?? 0, begun);
    if (fresh.length === 0) return;
    seen.set(block.id, begun);
    const parent = await host.parent(ctx);
    for (const call of withoutBlanks(fresh) as Call[]) {
      // When the agent is written after the prompt, its name may still be half there.
      if (Object.keys(call ?? {}).at(-1) === "agent") continue;
      try {
        checkCall(call, parent.sessionFile !== undefined);
        host.supervisor.prepare(await planCall(call, parent, { keep: background }), turn.signal);
      } catch {
        // Unvalidated arguments. The tool will say what is wrong with them.
      }
    }
  };
}
