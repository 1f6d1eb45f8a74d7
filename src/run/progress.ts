// A run's state as a pure function of its child's events.

import { contentText } from "@earendil-works/pi-ai";
import type { ChildRecord } from "../child/child.ts";
import { CUT_MARKER, MAX_STRING } from "../child/records.ts";
import type { Step } from "../library.d.ts";
import { oneLine, providerError } from "../text.ts";
import type { Snapshot } from "./snapshot.ts";
import { spendOf } from "./usage.ts";

const MAX_STEPS = 12;
const STEP_LENGTH = 120;

export function advance(state: Snapshot, record: ChildRecord, now: number): Snapshot {
  const next = { ...state, ...changeFor(state, record, now) };
  const usage = spendOf(record)?.usage;
  if (!usage) return next;
  const tokensIn = next.tokensIn + usage.input + usage.cacheRead + usage.cacheWrite;
  return { ...next, tokensIn, tokensOut: next.tokensOut + usage.output, cost: next.cost + usage.cost.total };
}

function changeFor(state: Snapshot, record: ChildRecord, now: number): Partial<Snapshot> | undefined {
  switch (record.type) {
    case "turn_start":
    case "compaction_end":
      return { phase: "thinking", retry: undefined };
    case "compaction_start":
      return { phase: "compacting" };
    case "message_update": {
      const event = record.assistantMessageEvent;
      if (event.type === "text_start" && state.phase === "writing") return { output: capText(`${state.output}\n`) };
      if (event.type !== "text_delta") return undefined;
      if (state.phase !== "writing")
        return event.delta.trim() ? { phase: "writing", output: capText(event.delta) } : undefined;
      return state.output.length > MAX_STRING ? undefined : { output: capText(state.output + event.delta) };
    }
    case "message_end": {
      const { message } = record;
      if (message.role !== "assistant") return undefined;
      const text = contentText(message.content, "\n");
      const answered = message.stopReason !== "error" && message.stopReason !== "aborted";
      return {
        phase: "thinking",
        output: text.trim() ? capText(text) : state.output,
        turns: state.turns + Number(answered),
        model: `${message.provider}/${message.responseModel ?? message.model}`,
        thinking: message.thinkingLevel ?? state.thinking,
      };
    }
    case "tool_execution_start": {
      const text = describeCall(record.toolName, record.args ?? {});
      const command = record.args?.command;
      return {
        steps: addStep(state, { id: oneLine(record.toolCallId), state: "running", text, at: now }),
        tools: state.tools + 1,
        lastCommand: typeof command === "string" ? oneLine(command, 500) : state.lastCommand,
      };
    }
    case "tool_execution_end":
      return endStep(state, record);
    case "auto_retry_start":
    case "summarization_retry_scheduled": {
      const { attempt, maxAttempts, delayMs, errorMessage } = record;
      return { retry: { reason: providerError(errorMessage, 60), attempt, of: maxAttempts, at: now + delayMs } };
    }
    case "auto_retry_end":
    case "summarization_retry_attempt_start":
      return { retry: undefined };
    default:
      return undefined;
  }
}

/** Finished steps make room first, so that a long command is not pushed out by quick ones beside it. */
export function addStep({ steps }: Snapshot, step: Step): Step[] {
  if (steps.length < MAX_STEPS) return [...steps, step];
  const oldestFinished = steps.findIndex(({ state }) => state !== "running");
  return [...steps.toSpliced(Math.max(0, oldestFinished), 1), step];
}

function endStep(state: Snapshot, record: Extract<ChildRecord, { type: "tool_execution_end" }>): Partial<Snapshot> {
  const { toolCallId, toolName, isError, result } = record;
  const step = state.steps.find((each) => each.id === oneLine(toolCallId) && each.state === "running");
  const note = isError ? failureOf(toolName, contentText(result?.content ?? "", "\n")) : sizeOf(result?.details?.diff);
  return {
    steps: state.steps.map((each) => (each === step ? { ...step, state: isError ? "failed" : "done", note } : each)),
    failedTools: state.failedTools + Number(isError === true),
  };
}

function describeCall(tool: string, args: Record<string, unknown>): string {
  if (typeof args.command === "string") return oneLine(`$ ${args.command.slice(0, 1000)}`, STEP_LENGTH);
  const agents = Array.isArray(args.calls) ? args.calls.map((call) => call?.agent).join(", ") : undefined;
  const subject = [args.pattern, args.path, agents].filter((part) => typeof part === "string");
  const fallback = Object.values(args).find((value) => typeof value === "string") ?? "";
  return oneLine(`${tool} ${subject.join(" in ") || fallback}`, STEP_LENGTH);
}

/** A shell says last how it ended; other tools say it first. */
function failureOf(tool: string, text: string): string {
  const trimmed = text.trim();
  return oneLine(/^(bash|powershell)$/.test(tool) ? trimmed.slice(trimmed.lastIndexOf("\n") + 1) : trimmed, 80);
}

function sizeOf(diff: unknown): string | undefined {
  if (typeof diff !== "string") return undefined;
  return `+${diff.match(/^\+/gm)?.length ?? 0} −${diff.match(/^-/gm)?.length ?? 0}`;
}

export function capText(text: string): string {
  return text.length > MAX_STRING ? text.slice(0, MAX_STRING) + CUT_MARKER : text;
}
