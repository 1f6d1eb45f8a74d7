import { describe, expect } from "vitest";
import { isResult, results } from "../support/background.ts";
import { gate } from "../support/model.ts";
import { MOCK, until } from "../support/sandbox.ts";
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

describe("waiting for one item of a background call", () => {
  async function waitForLast(box, request) {
    const pi = box.start();
    const slow = gate("Clean.");
    const items = [{ status: 400, text: "Broken" }, "A finding.", slow].map((step) => box.model.script(step));
    const calls = [
      ...(request.chain ? [{ agent: "general", prompt: "First" }] : []),
      { agent: "general", items, prompt: "{item}" },
    ];
    const { details } = await pi.tool("subagent", { ...request, background: true, calls });
    const observed = pi.control({ action: "observe", id: details.runs.at(-1).id, timeoutSeconds: 60 });
    await pi.next(({ toolName }) => toolName === "subagent_control");
    slow.open();
    expect((await observed).output).toBe("Clean.");
    return (await until(async () => (await results(pi))[0])).replace(/^\[.*\] /gm, "");
  }

  test("leaves the others' results to arrive, without that one", async ({ box }) => {
    expect(await waitForLast(box, {})).toMatch(/1\/2 succeeded.*failed:\nBroken.*completed:\nA finding\.$/s);
  });

  test("leaves a chain's whole report to arrive", async ({ box }) => {
    expect(await waitForLast(box, { chain: true })).toMatch(/3\/4 succeeded.*failed:\nBroken.*A finding\./s);
  });
});
