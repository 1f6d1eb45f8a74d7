import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { TSchema } from "typebox";
import { RESULT_TOOL } from "./protocol.ts";

/** Gives the child the tool through which it answers. Pi checks the arguments, and a valid call ends the run. */
export function requireTypedResult(pi: ExtensionAPI, schema: Record<string, unknown>): void {
  // Providers take only an object as a tool's arguments.
  const isWrapped = schema.type !== "object";
  const inner = JSON.parse(JSON.stringify(schema).replaceAll('"$ref":"#', '"$ref":"#/properties/value'));
  const parameters = isWrapped ? { type: "object", properties: { value: inner }, required: ["value"] } : schema;
  let isOwed = true;
  pi.registerTool({
    name: RESULT_TOOL,
    label: RESULT_TOOL,
    description: "Gives your final answer, and ends your run. Call it once, alone, when your work is done.",
    promptGuidelines: [`Answer by calling ${RESULT_TOOL}, never in prose`],
    parameters: parameters as TSchema,
    exposure: "model-only",
    constrainedSampling: { type: "json_schema", strict: "prefer" },
    async execute(_id, input) {
      isOwed = false;
      const data = isWrapped ? (input as { value: unknown }).value : input;
      return { content: [{ type: "text", text: "Received." }], details: { data }, terminate: true };
    },
  });
  // A message after the answer may change it.
  pi.on("message_end", ({ message }) => {
    isOwed ||= message.role === "user";
  });
  pi.on("agent_before_settle", ({ outcome, entries }) => {
    if (!isOwed || outcome !== "completed") return undefined;
    isOwed = false;
    const content = `Prose is not taken as your answer. Give it by calling ${RESULT_TOOL}.`;
    const reminder = { type: "custom_message", customType: "subagent-reminder", content, display: true } as const;
    return { entries: [...entries, reminder], continue: true };
  });
}
