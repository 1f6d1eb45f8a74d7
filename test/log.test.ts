import { join } from "node:path";
import { expect } from "vitest";
import { MOCK } from "./support/sandbox.ts";
import { test } from "./support/test.ts";

const entriesOf = (box) =>
  box
    .read("debug.log")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

test("the log has each child's command, stderr, extension errors and end, and no key or prompt", async ({ box }) => {
  const leaky = `export default (pi) => pi.on("before_agent_start", async ({ prompt }, { modelRegistry }) => {
    if (!process.env.PI_SUBAGENT_DEPTH) return;
    console.error("Got", JSON.stringify(prompt), await modelRegistry.getApiKeyForProvider("scripted"), process.env.MY_TOKEN);
    throw new Error("Cannot handle " + prompt);
  });`;
  const extension = box.write(join(box.agentDir, "extensions/leaky.ts"), leaky);
  const args = ["--model", "scripted/main", "--api-key", "private-key", "--append-system-prompt", "private rules"];
  const pi = box.start(args, { env: { PI_SUBAGENT_LOG: "debug.log", MY_TOKEN: "private-token" } });
  await pi.delegate({ agent: "general", cwd: box.home, prompt: 'A "private" task,\non private lines.' });
  await pi.quit();

  expect(box.read("debug.log")).not.toContain("private");
  const { child } = entriesOf(box).find(({ event }) => event === "child_stderr");
  const entry = (name) => entriesOf(box).find((each) => each.event === name && each.child === child);
  expect(entry("child_start")).toMatchObject({ cwd: box.home, command: expect.arrayContaining(["rpc"]) });
  expect(entry("child_stderr").text).toMatch(/^Got .*\[redacted\] \[redacted\]$/);
  expect(entry("extension_error")).toMatchObject({ extension, hook: "before_agent_start" });
  expect(entry("child_end")).toMatchObject({ code: 0 });
});

test("the log has the errors that are swallowed on purpose", async ({ box }) => {
  box.configure({ command: MOCK });
  await box.start([], { env: { PI_SUBAGENT_LOG: "debug.log" } }).delegate({ agent: "general", prompt: "garbage" });
  expect(entriesOf(box)).toContainEqual(
    expect.objectContaining({ doing: "handling a message_end record", error: expect.stringContaining("progress.ts") }),
  );
});
