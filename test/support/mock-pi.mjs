// Stands in for Pi where a fault cannot be staged on the real one. The prompt names the fault.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

const write = async (data) => process.stdout.write(data) || once(process.stdout, "drain");
const send = (record) => write(`${JSON.stringify(record)}\n`);
const forever = () => setInterval(() => {}, 1000);
const reply = (text) => ({
  type: "message_end",
  message: {
    role: "assistant",
    content: [{ type: "text", text }],
    provider: "scripted",
    model: "main",
    stopReason: "stop",
  },
});
const guest = (type) =>
  send({
    type: "extension_ui_request",
    method: "setStatus",
    statusKey: "subagent-guest",
    statusText: `{"type":"${type}"}`,
  });
const answer = async (text) => {
  await send(reply(text));
  await guest("idle");
};
const delta = (text) => send({ type: "message_update", assistantMessageEvent: { type: "text_delta", delta: text } });
const deaf = () => {
  process.on("SIGTERM", () => {});
  forever();
};

const faults = {
  hang: forever,
  deaf,
  async "exit 0"() {
    await delta("half an ans");
    process.exit(0);
  },
  "stderr only": () => setInterval(() => process.stderr.write("busy\n"), 50),
  async "answer and stay"() {
    deaf();
    await answer("answered");
  },
  async "hold the pipe"() {
    spawn("sleep", ["600"], { stdio: "inherit", detached: true }).unref();
    process.exit(3);
  },
  async garbage() {
    await write(
      'not json\n{"type":\n\0\xff\n[1]\nnull\n{"type":7}\n{"type":"message_end"}\n{"type":"message_update"}\n',
    );
    await send({ type: "extension_ui_request", method: "setStatus", statusKey: "subagent-guest", statusText: "{" });
    await answer("survived");
  },
  async "split utf-8"() {
    for (const byte of Buffer.from(`${JSON.stringify(reply("é日本😀\u2028end"))}\n`)) {
      await write(Buffer.of(byte));
      await sleep(1);
    }
    await guest("idle");
  },
  async flood() {
    const megabyte = "x".repeat(1 << 20);
    for (const [open, close] of [
      ['{"type":"agent_end","messages":["', '"]}'],
      ['{"type":"tool_execution_end","toolCallId":"1","toolName":"read","result":{"content":"', '"},"isError":true}'],
      ["", ""],
    ]) {
      await write(open);
      for (let count = 0; count < 300; count++) await write(megabyte);
      await write(`${close}\n`);
    }
    for (let count = 0; count < 300; count++) process.stderr.write(megabyte) || (await once(process.stderr, "drain"));
    await answer("after the flood");
  },
  "huge answer": () => answer(`${"é".repeat(15 << 20)}end`),
};

if (process.argv.includes("die-at-start")) {
  console.error("Error: no such extension");
  process.exit(1);
}
await send({ type: "guest_loaded" });
if (process.argv.includes("hang-at-start")) forever();
else {
  for await (const line of createInterface({ input: process.stdin })) {
    const { id, type, message } = JSON.parse(line);
    if (type === "guest_boot") await guest("parked");
    if (type === "guest_start") await guest("ready");
    if (type !== "prompt") continue;
    const isCommand = message.startsWith("/");
    await send({
      id,
      type: "response",
      command: type,
      success: true,
      data: { disposition: isCommand ? "handled" : "started" },
    });
    if (!isCommand) void (faults[message] ?? (() => answer(`echo ${message}`)))();
  }
}
