import type { ToolCall } from "@earendil-works/pi-ai";
import { ignoreError } from "../log.ts";
import { fillPlaceholders } from "../plan/call.ts";
import type { StartRequest } from "../session/request.ts";
import type { SubagentSession } from "../session/session.ts";
import { BATCH, SUBAGENT } from "./schemas.ts";

/** Watches a `subagent` call while the model writes it, and boots each call's child as soon as its prompt begins. */
export class StreamingCallWatcher {
  readonly #session: SubagentSession;
  /** How many calls of each tool call have been seen. */
  readonly #seen = new Map<string, number>();
  #turn = new AbortController();

  constructor(session: SubagentSession) {
    this.#session = session;
    // Merely listening to turn_end would make Pi copy the whole session twice a turn.
    session.pi.on("turn_start", () => this.#endTurn());
    session.pi.on("agent_end", () => this.#endTurn());
  }

  async update(block: ToolCall): Promise<void> {
    const { calls, chain, background } = block.arguments as Partial<StartRequest>;
    const known = Array.isArray(calls) ? calls.slice(0, chain ? 1 : BATCH.maxItems) : [];
    const begun = known.findLastIndex((call) => call?.agent && call.prompt?.trim?.()) + 1;
    const fresh = known.slice(this.#seen.get(block.id) ?? 0, begun);
    if (fresh.length === 0) return;
    this.#seen.set(block.id, begun);
    for (const call of fresh) {
      // When the agent is written after the prompt, its name may still be half there.
      if (Object.keys(call ?? {}).at(-1) === "agent") continue;
      // The arguments are not validated yet. The tool will say what is wrong with them.
      await this.#prepare({ calls: [call], background }).catch(ignoreError("starting a child early"));
    }
  }

  async #prepare(written: StartRequest): Promise<void> {
    const { calls, background } = SUBAGENT.prepareArguments(written);
    for (const { items = [undefined], ...call } of calls) {
      for (const item of items.slice(0, BATCH.maxItems)) {
        await this.#session.prepare(fillPlaceholders({ ...call, item }), this.#turn.signal, { background });
      }
    }
  }

  #endTurn(): void {
    if (this.#seen.size === 0) return;
    this.#turn.abort();
    this.#turn = new AbortController();
    this.#seen.clear();
  }
}
