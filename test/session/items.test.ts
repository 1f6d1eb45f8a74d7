import { expect } from "vitest";
import { isResult } from "../support/background.ts";
import { MOCK } from "../support/sandbox.ts";
import { test } from "../support/test.ts";

test("a call makes one run for each item, labelled by it, and a chain passes all their answers on", async ({ box }) => {
  box.model.on("Audit ", ({ last }) => `Saw: ${last}`);
  const calls = [
    { agent: "general", items: ["a.ts", "$& {previous} {item}"], prompt: "Audit {item} ({item})" },
    { agent: "general", prompt: `${box.model.script("Summed.")} {previous} {item}` },
  ];
  const { text } = await box.start().tool("subagent", { chain: true, calls });
  const answers = ["Saw: Audit a.ts (a.ts)", "Saw: Audit $& {previous} {item} ($& {previous} {item})"];
  expect(text).toContain(
    `[1: general item="a.ts"] completed:\n${answers[0]}\n\n[2: general item="$& {previous} {item}"] completed:\n${answers[1]}`,
  );
  expect(box.model.requests.at(-2).last).toContain(
    ` [a.ts]\n${answers[0]}\n\n[$& {previous} {item}]\n${answers[1]} {item}`,
  );
});

test("200 items all report through the pool, and one more is refused", async ({ box }) => {
  box.configure({ command: MOCK });
  const items = Array.from({ length: 200 }, (_, n) => `file-${n}`);
  const pi = box.start();
  const { text } = await pi.delegate({ agent: "general", items, prompt: "{item}" });
  expect(text.match(/(?<=completed:\necho ).*/g)).toEqual(items);
  expect(pi.stderr).toBe("");
  for (const [more, cause] of [
    [{ items: [...items, "x"] }, "A request may have 200 runs, and this has 201"],
    [{ prompt: "Audit" }, '"items" needs {item} in the prompt'],
    [{ session: "s" }, "cannot share a session"],
  ]) {
    expect((await pi.delegate({ agent: "general", items, prompt: "{item}", ...more })).text).toContain(cause);
  }
});

test("in the background, the runs of one call report together, within one result's size", async ({ box }) => {
  box.model.on("Audit ", ({ last }) => (last.endsWith("a") ? { status: 400, text: "No" } : "x".repeat(40_000)));
  const pi = box.start();
  const delivered = pi.next(isResult);
  await pi.tool("subagent", {
    background: true,
    calls: [{ agent: "general", items: ["a", "b", "c"], prompt: "Audit {item}" }],
  });
  const { content } = (await delivered).message;
  expect([content.includes("2/3 succeeded"), Buffer.byteLength(content) <= 50 * 1024]).toEqual([true, true]);
});
