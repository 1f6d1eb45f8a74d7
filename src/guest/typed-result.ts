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
  const written = new Map<string, unknown>();
  pi.on("tool_execution_start", ({ toolName, toolCallId, args }) => {
    if (toolName === RESULT_TOOL) written.set(toolCallId, structuredClone(args));
  });
  pi.registerTool({
    name: RESULT_TOOL,
    label: RESULT_TOOL,
    description: "Gives your final answer, and ends your run. Call it once, alone, when your work is done.",
    promptGuidelines: [`Answer by calling ${RESULT_TOOL}, never in prose`],
    parameters: parameters as TSchema,
    exposure: "model-only",
    constrainedSampling: { type: "json_schema", strict: "prefer" },
    async execute(id, input) {
      const [place] = alteredPlaces(written.get(id), input, "");
      if (place) throw new Error(`The value of ${place} does not have the type that the schema asks for; call again.`);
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

/** Where Pi made a value fit the schema by changing its meaning, such as null into false or 2.7 into 2. */
function alteredPlaces(written: unknown, checked: unknown, place: string): string[] {
  if (Array.isArray(checked) && !Array.isArray(written)) {
    return /^\s*\[/.test(String(written)) ? [place] : alteredPlaces([written], checked, place);
  }
  if (typeof checked === "object" && checked !== null) {
    const inside = ([key, value]: [string, unknown]) => alteredPlaces(Object(written)[key], value, `${place}/${key}`);
    return Object.entries(checked).flatMap(inside);
  }
  // Pi fills in defaults, and reads "2.50" as the number that it spells.
  if (written === undefined || written === checked) return [];
  const spelt = typeof checked === "number" ? Number.parseFloat(String(written)) : written;
  return written !== null && String(spelt) === String(checked) ? [] : [place];
}
