/** A run's snapshot, for code that only reads them. */
export function snapshot(fields = {}) {
  return {
    id: "r1a2b3c",
    agent: "explore",
    name: "auth",
    call: { agent: "explore", prompt: "Find where auth is implemented" },
    background: false,
    status: fields.outcome ? "idle" : "running",
    output: "",
    steps: [],
    ...{ turns: 0, tools: 0, failedTools: 0, tokensIn: 0, tokensOut: 0, cost: 0 },
    files: [],
    unread: [],
    notes: [],
    ...fields,
  };
}

/** One step of a child's session file: a command and its output. */
export function stepEntries(command, output) {
  const id = crypto.randomUUID();
  const content = [
    { type: "text", text: output },
    { type: "toolCall", id, name: "bash", arguments: { command } },
  ];
  const messages = [
    { role: "assistant", content, stopReason: "toolUse" },
    { role: "toolResult", toolCallId: id, toolName: "bash", content: content.slice(0, 1), isError: false },
  ];
  return messages.map((message) => `${JSON.stringify({ type: "message", message })}\n`).join("");
}
