// Helpers for tests of background runs.

import { call } from "./model.ts";
import { withoutIds } from "./pi.ts";

export const inBackground = (...calls) => call("subagent", { background: true, calls });
export const isResult = (event) => event.type === "message_end" && event.message.customType === "subagent-result";
export const hasEnded = (event) => event.entry?.data?.runs?.[0].status === "idle";
export const results = async (pi) =>
  (await pi.send("get_messages")).messages
    .filter(({ customType }) => customType === "subagent-result")
    .map(({ content }) => withoutIds(content));

export async function start(box, pi, ...steps) {
  const prompt = box.model.script(...steps);
  const { details } = await pi.tool("subagent", { background: true, calls: [{ agent: "general", prompt }] });
  return { id: details.runs[0].id, prompt };
}
