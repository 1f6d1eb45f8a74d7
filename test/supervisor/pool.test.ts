import { describe, expect } from "vitest";
import { bash, delegate, gate } from "../support/model.ts";
import { test } from "../support/test.ts";

describe("the pool", () => {
  test("bounds children across tool calls, and admits them in order", async ({ box }) => {
    box.configure({ maxConcurrent: 1 });
    const seen = [];
    const step = (name) => ({
      agent: "explore",
      session: name === "b" ? name : undefined,
      prompt: box.model.script(bash("x"), () => {
        seen.push(`${name}${box.children().length}`);
        return "done";
      }),
    });
    const calls = [delegate(step("a"), step("b")), delegate(step("c"), step("d"))].flatMap((each) => each.calls);
    const results = await box.start().prompt(box.model.script({ calls }));
    expect(results.map(({ isError }) => isError)).toEqual([false, false]);
    expect(seen).toEqual(["a1", "b1", "c1", "d1"]);
  });

  test("holds a child to its share when it starts from a history with runs in it", async ({ box }) => {
    box.configure({ maxConcurrent: 2 });
    const pi = box.start();
    await pi.delegate({ agent: "nobody", prompt: "x" });
    const counting = {
      agent: "explore",
      prompt: box.model.script(() => `at once: ${box.children().filter(({ depth }) => depth === 2).length}`),
    };
    const sibling = gate("done");
    const prompt = box.model.script(delegate(counting, counting), ({ last }) => ({ text: last, onSent: sibling.open }));
    const { text } = await pi.delegate(
      { agent: "general", initialContext: "parent", prompt },
      { agent: "explore", prompt: box.model.script(sibling) },
    );
    expect(text.match(/at once: \d/g)).toEqual(["at once: 1", "at once: 1"]);
  });

  test("is divided among siblings", async ({ box }) => {
    const prompt = box.model.script(bash("echo pool=$PI_SUBAGENT_MAX_SUBAGENTS"), ({ last }) => last);
    const pi = box.start([], { env: { PI_SUBAGENT_MAX_SUBAGENTS: "7" } });
    const { text } = await pi.delegate(...Array(3).fill({ agent: "general", prompt }));
    expect(text.match(/pool=\d+/g)).toEqual(["pool=2", "pool=2", "pool=2"]);
  });
});
