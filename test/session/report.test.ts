import { existsSync, readFileSync, statSync } from "node:fs";
import { describe, expect } from "vitest";
import { call, delegate, gate } from "../support/model.ts";
import { until } from "../support/sandbox.ts";
import { test } from "../support/test.ts";

describe("size and cost", () => {
  test("shares the cap fairly, and keeps the full text in a private file until the session ends", async ({ box }) => {
    const answers = [`start ${"é".repeat(60_000)} end`, "line\n".repeat(5000), "short"];
    const pi = box.start();
    const { text } = await pi.delegate(
      ...answers.map((answer) => ({ agent: "explore", prompt: box.model.script(answer) })),
    );
    expect(Buffer.byteLength(text)).toBeLessThanOrEqual(50 * 1024);
    expect(text.split("\n").length).toBeLessThanOrEqual(2000);
    expect(text).toContain(`[1: explore] completed:\nstart ${"é".repeat(10_000)}`);
    expect(text).toContain(`[2: explore] completed:\n${"line\n".repeat(1500)}`);
    expect(text).toContain("[3: explore] completed:\nshort\n");
    const file = /The full text is in (.*)$/.exec(text)[1];
    expect(statSync(file).mode & 0o777).toBe(0o600);
    expect(readFileSync(file, "utf8")).toContain(answers[0]);
    await pi.quit();
    expect(existsSync(file)).toBe(false);
    expect(box.temporary()).toEqual([]);
  });

  test("keeps 300 child tool calls out of the parent's events and session", async ({ box }) => {
    box.write("big.txt", "a line of some length\n".repeat(100));
    box.agent("reader", "tools: read");
    const prompt = box.model.script(...Array(300).fill(call("read", { path: "big.txt" })), "done");
    const pi = box.start();
    const { details } = await pi.delegate({ agent: "reader", prompt });
    expect(details.runs[0]).toMatchObject({ outcome: "completed", tools: 300, turns: 301 });
    expect(pi.bytes).toBeLessThan(1_000_000);
    expect(statSync((await pi.send("get_state")).sessionFile).size).toBeLessThan(32_000);
  });

  test("counts nested, stopped and background usage once in Pi's totals", async ({ box }) => {
    const { model } = box;
    const nested = model.script(delegate({ agent: "explore", prompt: model.script(call("ls"), "leaf") }), "middle");
    const stuck = gate("never");
    const stopped = model.script(delegate({ agent: "explore", prompt: model.script(call("ls"), stuck) }));
    const pi = box.start();
    await pi.delegate({ agent: "general", prompt: nested });
    const started = await pi.tool("subagent", { background: true, calls: [{ agent: "general", prompt: stopped }] });
    await stuck.reached;
    await pi.control({ action: "stop", id: started.details.runs[0].id });
    const answered = model.requests.length - 1;
    expect(answered).toBe(6 + 4 + 2);
    expect((await pi.send("get_session_stats")).cost).toBeCloseTo(answered * 0.01, 6);
    await until(() => box.processes().length === 0);
  });
});
