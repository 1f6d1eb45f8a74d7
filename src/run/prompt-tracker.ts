import type { RpcResponse } from "@earendil-works/pi-coding-agent";
import type { Child, ChildRecord } from "../child/child.ts";
import type { Outcome } from "../library.d.ts";
import { oneLine } from "../text.ts";

export interface RunCallbacks {
  end(outcome: Outcome, cause?: string): void;
  note(text: string): void;
}

const FIRST_ID = "prompt-0";

/**
 * Sends prompts to one child, and decides when it is finished. A prompt may land on either side of the child's
 * settling. Pi's reply to each tells which, so the end waits for every reply.
 */
export class PromptTracker {
  /** Whether the child is in the middle of a run. */
  #isBusy = false;
  /** The prompts that Pi has not replied to, by their ids. */
  readonly #unanswered = new Map<string, string>();
  #queued: readonly string[] = [];
  #sentCount = 0;
  /** Pi refuses prompts while an extension has it compact. They wait here, and this is absent at other times. */
  #held: string[] | undefined;
  readonly #child: Child;
  readonly #callbacks: RunCallbacks;
  readonly #onDone: () => void;

  constructor(child: Child, callbacks: RunCallbacks, onDone: () => void) {
    this.#onDone = onDone;
    this.#child = child;
    this.#callbacks = callbacks;
  }

  /** The messages after the first prompt that have not reached the child's conversation. */
  get unread(): string[] {
    const inTransit = [...this.#unanswered].flatMap(([id, text]) => (id === FIRST_ID ? [] : text));
    return [...new Set([...this.#queued, ...inTransit, ...(this.#held ?? [])])];
  }

  send(text: string): void {
    if (this.#held) {
      this.#held.push(text);
      return;
    }
    const id = `prompt-${this.#sentCount++}`;
    this.#unanswered.set(id, text);
    this.#child.send({ id, type: "prompt", message: text, streamingBehavior: "steer" });
  }

  handle(record: ChildRecord): void {
    if (record.type === "queue_update") this.#queued = record.steering;
    else if (record.type === "agent_start") this.#isBusy = true;
    else if (record.type === "compaction_start" && record.reason === "manual") this.#held ??= [];
    else if (record.type === "compaction_end") {
      const held = this.#held ?? [];
      this.#held = undefined;
      for (const text of held) this.send(text);
    } else if (record.type === "guest" && record.event.type === "idle") {
      this.#isBusy = false;
      this.#endIfDone();
    } else if (record.type === "response" && this.#unanswered.delete(record.id ?? "")) {
      this.#handleReply(record);
      this.#endIfDone();
    }
  }

  #handleReply(reply: RpcResponse): void {
    const disposition = reply.success && reply.command === "prompt" ? reply.data.disposition : undefined;
    if (disposition === "started") this.#isBusy = true;
    if (disposition === "started" || disposition === "queued") return;
    const why = reply.success ? "an extension there handled it instead." : oneLine(reply.error, 1000);
    if (reply.id === FIRST_ID && !this.#isBusy) this.#callbacks.end("failed", `The child refused its prompt: ${why}`);
    else this.#callbacks.note(`A message did not reach the child's model: ${why}`);
  }

  #endIfDone(): void {
    if (!this.#isBusy && this.#unanswered.size === 0 && this.#sentCount > 0) this.#onDone();
  }
}
