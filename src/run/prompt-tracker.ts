import type { AssistantMessage } from "@earendil-works/pi-ai";
import { PI_TOOLS } from "../agents/dialects.ts";
import { nearest } from "../agents/nearest.ts";
import { type Child, type ChildRecord, isDialog } from "../child/child.ts";
import { CHANNEL, type GuestEvent, LITERAL } from "../guest/protocol.ts";
import type { Plan } from "../plan/plan.ts";
import { count, oneLine } from "../text.ts";
import type { Dialogs } from "./dialogs.ts";
import { faultOf } from "./progress.ts";
import type { Outcome } from "./snapshot.ts";

export interface RunCallbacks {
  end(outcome: Outcome, cause?: string): void;
  note(text: string): void;
}

/**
 * What is said to one child, and the decision that it is finished. A message may land on either side of the
 * child's settling: Pi's reply to each tells which, so the end waits for every reply.
 */
export class PromptTracker {
  /** Whether the child is in the middle of a run. */
  #busy = false;
  /** Sent, with no reply from Pi yet. */
  readonly #sent = new Map<string, string>();
  #queued: readonly string[] = [];
  #said = 0;
  #last: AssistantMessage | undefined;
  readonly #child: Child;
  readonly #plan: Plan;
  readonly #dialogs: Dialogs;
  readonly #verdicts: RunCallbacks;

  constructor(child: Child, plan: Plan, dialogs: Dialogs, verdicts: RunCallbacks) {
    this.#child = child;
    this.#plan = plan;
    this.#dialogs = dialogs;
    this.#verdicts = verdicts;
  }

  /** Messages after the prompt that have not reached the child's conversation. */
  get unread(): string[] {
    return [...new Set([...this.#queued, ...[...this.#sent].flatMap(([id, text]) => (id === "say-0" ? [] : text))])];
  }

  say(text: string): void {
    const id = `say-${this.#said++}`;
    this.#sent.set(id, text);
    const message = text.startsWith("/") || text.startsWith(LITERAL) ? LITERAL + text : text;
    this.#child.send({ id, type: "prompt", message, streamingBehavior: "steer" });
  }

  hear(record: ChildRecord): void {
    if (isDialog(record)) this.#dialogs.open(record);
    else if (record.type === "extension_ui_request" && record.method === "setStatus" && record.statusKey === CHANNEL) {
      this.#onReport(JSON.parse(record.statusText ?? ""));
    } else if (record.type === "turn_start") this.#last = undefined;
    else if (record.type === "message_end" && record.message.role === "assistant") this.#last = record.message;
    else if (record.type === "queue_update") this.#queued = record.steering;
    else if (record.type === "agent_start") this.#busy = true;
    else if (record.type === "agent_settled") {
      this.#busy = false;
      this.#endIfDone();
    } else if (record.type === "response" && this.#sent.delete(record.id ?? "")) {
      const disposition = record.success && record.command === "prompt" ? record.data.disposition : undefined;
      if (disposition === "started") this.#busy = true;
      else if (disposition !== "queued") {
        const why = record.success ? "an extension there handled it instead." : oneLine(record.error, 1000);
        if (record.id === "say-0" && !this.#busy) this.#verdicts.end("failed", `The child refused its prompt: ${why}`);
        else this.#verdicts.note(`A message did not reach the child's model: ${why}`);
      }
      this.#endIfDone();
    }
  }

  #endIfDone(): void {
    if (this.#busy || this.#sent.size > 0 || this.#said === 0) return;
    const fault = faultOf(this.#last);
    this.#verdicts.end(fault ? "failed" : "completed", fault);
  }

  #onReport(report: GuestEvent): void {
    const { agent, brief, parent } = this.#plan;
    if (report.type === "dialogs_closed") this.#dialogs.cancel(report.next);
    else if (report.type === "missing_skills") this.#verdicts.note(`No such skill: ${report.names.join(", ")}.`);
    else if (report.type === "missing_tools") {
      const real = [...PI_TOOLS, ...Object.keys(parent.tools)].filter((name) => !report.names.includes(name));
      const names = report.names.map((name) => `"${name}" (nearest: ${nearest(name, real, 1)})`);
      this.#verdicts.end("failed", `The child has no tool ${names.join(", ")}, which ${agent.file} names.`);
    } else if (report.type === "limit") {
      const limit = report.outcome === "turn_limit" ? count(brief.maxTurns ?? 0, "turn") : `$${brief.maxCost}`;
      this.#verdicts.end(report.outcome, `Reached its limit of ${limit}.`);
    }
  }
}
