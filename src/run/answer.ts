// What a run answers, and whether that is an answer at all.

import { type AssistantMessage, contentText } from "@earendil-works/pi-ai";
import type { ChildRecord } from "../child/child.ts";
import { RESULT_TOOL } from "../guest/protocol.ts";
import { isMap } from "../settings.ts";
import { oneLine, present, providerError } from "../text.ts";
import { capText } from "./progress.ts";

type ToolEnd = Extract<ChildRecord, { type: "tool_execution_end" }>;

/** Text beside a tool call is taken for a report from this length on, if what follows it is much shorter. */
const REPORT_LENGTH = 300;
const POINTS_BACK = /\b(above|earlier|previous|preceding)\b/i;

export class Answer {
  /** The texts with which the child ended its turns. */
  readonly #parts: string[] = [];
  /** The latest text that came with a tool call, and whether any tool call came after it. */
  #besideTools: { text: string; isLast: boolean } | undefined;
  #lastMessage: AssistantMessage | undefined;
  /** The results of the tool calls in the last message. */
  #results: ToolEnd[] = [];
  #hasAddedResults = false;
  #cutOff: string | undefined;
  readonly #isTyped: boolean;
  #typed: { data: unknown; partsBefore: number } | undefined;

  constructor(isTyped: boolean) {
    this.#isTyped = isTyped;
  }

  get data(): unknown {
    return this.#typed?.data;
  }

  handle(record: ChildRecord): void {
    if (record.type === "tool_execution_end" && record.toolName === RESULT_TOOL && !record.isError)
      this.#typed = { data: record.result.details.data, partsBefore: this.#parts.length };
    if (record.type === "tool_execution_end" && !record.parentToolCallId) this.#results.push(record);
    else if (record.type === "message_end" && record.message.role === "assistant") this.#addMessage(record.message);
    else if (record.type === "agent_settled") this.#addFinalResults();
    else if (record.type === "turn_start") {
      // A message that was waiting makes Pi go on after a tool that would have ended the run.
      this.#addFinalResults();
      [this.#lastMessage, this.#results, this.#hasAddedResults] = [undefined, [], false];
    }
  }

  /** The whole answer. `latest` is the child's latest text, which a run that did not complete may have left unfinished. */
  text(latest = ""): string {
    if (this.#typed)
      return [JSON.stringify(this.#typed.data), ...this.#parts.slice(this.#typed.partsBefore)].join("\n\n");
    const unfinished = this.#parts.includes(latest) ? [] : [latest];
    return capText([...this.#parts, ...unfinished].filter(Boolean).join("\n\n"));
  }

  /** Why the run's end is no answer, or undefined when it is one. */
  get fault(): string | undefined {
    const fault = this.#faultOfEnding();
    if (fault || !this.#isTyped || this.#typed) return fault;
    return "The child gave no answer that fits the schema, even after a reminder.";
  }

  #faultOfEnding(): string | undefined {
    const message = this.#lastMessage;
    if (!message) return "The child ended without an answer.";
    if (this.#endsOnTool) {
      const failed = this.#results.find(({ isError }) => isError);
      return failed && `It was ended by a failed call of ${failed.toolName}: ${oneLine(textOfResult(failed), 1000)}`;
    }
    switch (message.stopReason) {
      case "stop":
        return this.#parts.length > 0 || this.#typed ? undefined : "The child's answer was empty.";
      case "error":
        return providerError(message.errorMessage || "The provider failed without a message.", 1000);
      case "length":
        return "The answer was cut off by the model's output limit.";
      case "aborted":
      case "toolUse":
        return "Something inside the child aborted its run.";
      default:
        return `The child ended on "${oneLine(String(message.stopReason), 30)}" instead of an answer.`;
    }
  }

  /** Pi sends no further request when every result of a message asks for that. */
  get #endsOnTool(): boolean {
    return this.#results.length > 0 && this.#results.every(({ result }) => result?.terminate === true);
  }

  #addFinalResults(): void {
    if (this.#hasAddedResults || !this.#endsOnTool || this.#results.some(({ isError }) => isError)) return;
    this.#hasAddedResults = true;
    if (!this.#typed)
      this.#parts.push(this.#besideTools?.isLast ? this.#besideTools.text : "", ...this.#results.map(textOfResult));
    this.#besideTools = undefined;
  }

  #addMessage(message: AssistantMessage): void {
    this.#lastMessage = message;
    // The run went on after a text that was cut off, which Pi does for a waiting message.
    if (this.#cutOff) this.#parts.push(`${this.#cutOff} […cut off by the model's output limit]`);
    this.#cutOff = undefined;
    const whole = contentText(message.content, "\n");
    const text = whole.trim() ? capText(whole) : "";
    if (message.content.some(({ type }) => type === "toolCall")) {
      this.#besideTools = text ? { text, isLast: true } : this.#besideTools && { ...this.#besideTools, isLast: false };
    } else if (message.stopReason === "stop") {
      this.#parts.push(...[this.#reportBefore(text), text].filter(Boolean));
      this.#besideTools = undefined;
    } else if (message.stopReason === "length" && text) this.#cutOff = text;
  }

  /** Models often write their report beside a last tool call, and then end with a few words that point to it. */
  #reportBefore(ending: string): string {
    const { text = "", isLast = false } = this.#besideTools ?? {};
    const isLong = text.length >= REPORT_LENGTH;
    const outweighsEnding = isLast && text.length >= ending.length * 2;
    const isReport = POINTS_BACK.test(ending)
      ? (isLong && text.length > ending.length) || outweighsEnding
      : isLong && outweighsEnding;
    return isReport ? text : "";
  }
}

function textOfResult({ result }: ToolEnd): string {
  const hasDetails = isMap(result?.details) ? Object.keys(result.details).length > 0 : result?.details != null;
  return present([contentText(result?.content ?? "", "\n"), hasDetails && JSON.stringify(result.details)]).join("\n");
}
