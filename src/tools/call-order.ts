import type { ToolCall } from "@earendil-works/pi-ai";
import { CONTROL_TOOL } from "../names.ts";
import type { SubagentSession } from "../session/session.ts";

/**
 * The control tool is declared sequential, so that a command after `apply` in the same message sees the new files. Pi
 * then runs the whole message in order, which would also make messages to several runs wait for each other. So the
 * mode is relaxed for each message that lands nothing. Should Pi stop reading it from there, calls only get slower.
 */
export function runInOrderOnlyToLand({ pi, piSession }: SubagentSession): void {
  const lands = ({ name, arguments: { action } }: ToolCall) =>
    name === CONTROL_TOOL && !/^(observe|message|stop|diff)$/.test(String(action));
  pi.on("message_end", ({ message }) => {
    if (message.role !== "assistant") return;
    const tool = piSession.agent.state.tools.find(({ name }) => name === CONTROL_TOOL);
    const isLanding = message.content.some((block) => block.type === "toolCall" && lands(block));
    if (tool) tool.executionMode = isLanding ? "sequential" : "parallel";
  });
}
