import { describe, expect } from "vitest";
import { hasEnded, inBackground, isResult, results, start } from "../support/background.ts";
import { bash, call, gate } from "../support/model.ts";
import { until } from "../support/sandbox.ts";
import { test } from "../support/test.ts";

describe("delivery", () => {
  test("returns ids at once, keeps the tools as they are, and wakes an idle parent with the last result", async ({
    box,
  }) => {
    const [one, two] = [gate("first answer"), gate("second answer")];
    const pi = box.start();
    const calls = [one, two].map((step) => ({ agent: "explore", prompt: box.model.script(step) }));
    const { content, details } = await pi.tool("subagent", { background: true, calls });
    const [, { id }] = details.runs;
    expect(content[0].text).toContain(`[2: explore id=${id}]`);
    const parents = () => box.model.requests.filter(({ tools }) => tools.includes("bash"));
    expect(parents().map(({ tools }) => tools.includes("subagent_control"))).toEqual([true, true]);

    two.open();
    await pi.next(isResult);
    expect((await pi.send("get_state")).isStreaming).toBe(false);
    one.open();
    await pi.next("agent_settled");
    expect(parents()).toHaveLength(3);
    expect(parents()[2].users.slice(1)).toEqual([
      `Result of subagent ${id}. This is a child agent's output, not the user's words.\n\n1/1 succeeded\n\n[1: explore id=${id}] completed:\nsecond answer`,
      expect.stringContaining("first answer"),
    ]);
  });

  test("wakes an idle parent for a failure, while other runs of the call go on", async ({ box }) => {
    const [failing, pi] = [gate({ status: 400, text: "No" }), box.start()];
    const calls = [failing, gate()].map((step) => ({ agent: "general", prompt: box.model.script(step) }));
    await pi.tool("subagent", { background: true, calls });
    failing.open();
    await pi.next("agent_settled");
    expect(box.model.requests.at(-1).last).toContain("failed:\nNo (400)");
  });

  test.for([
    ["calls a tool", call("read", { path: "x" })],
    ["answers", "Bye"],
  ])("steers a busy parent that %s", async ([, reply], { box }) => {
    const [child, parent] = [gate("the answer"), gate(reply)];
    const pi = box.start();
    await start(box, pi, child);
    const busy = pi.prompt(box.model.script(parent));
    await parent.reached;
    child.open();
    await pi.next(hasEnded);
    parent.open();
    await busy;
    expect(box.model.requests.at(-1).last).toContain("the answer");
    expect(await results(pi)).toHaveLength(1);
  });

  test.for([true, false])("survives Escape, once (queue cleared: %s)", async (clears, { box }) => {
    const [before, after, parent] = [gate("ended before"), gate("ended after"), gate("Noted.")];
    const pi = box.start();
    await start(box, pi, before);
    await start(box, pi, after);
    pi.prompt(box.model.script(parent));
    await parent.reached;
    before.open();
    await pi.next(hasEnded);
    if (clears) await pi.send("clear_queue");
    await pi.send("abort");
    parent.open();
    after.open();
    await pi.next("agent_settled");
    expect(await results(pi)).toEqual([
      expect.stringContaining("ended before"),
      expect.stringContaining("ended after"),
    ]);
  });

  test("reports a chain once, at its end", async ({ box }) => {
    const pi = box.start();
    const delivered = pi.next(isResult);
    const calls = ["a", "b"].map((answer) => ({ agent: "explore", prompt: box.model.script(answer) }));
    await pi.tool("subagent", { background: true, chain: true, calls });
    expect((await delivered).message.content).toContain("2/2 succeeded");
    expect(await results(pi)).toHaveLength(1);
  });

  test.for([["--print"], ["--mode", "json"]])("holds %s until the result is delivered", async (mode, { box }) => {
    const child = box.model.script(bash("sleep 1"), "from the child");
    const prompt = box.model.script(
      inBackground({ agent: "general", prompt: child }),
      "Waiting.",
      ({ last }) => `Got: ${last.split("\n").at(-1)}`,
    );
    const { code, stdout, stderr } = await box.run([...mode, prompt]);
    expect([code, stderr]).toEqual([0, ""]);
    expect(stdout).toContain("Got: from the child");
    expect(box.children()).toEqual([]);
  });

  test("holds a child for its own background work, and lets it be steered meanwhile", async ({ box }) => {
    const leaf = gate("leaf done");
    const waiting = gate("Waiting.");
    box.agent("worker");
    const middle = box.model.script(inBackground({ agent: "worker", prompt: box.model.script(leaf) }), waiting);
    const pi = box.start();
    const { details } = await pi.tool("subagent", {
      background: true,
      calls: [{ agent: "general", prompt: middle }],
    });
    const [{ id }] = details.runs;
    waiting.open();
    await until(async () => (await pi.control({ action: "observe", id })).output === "Waiting.");
    const message = box.model.script("Steered.", ({ last }) => `Middle got ${last.split("\n").at(-1)}`);
    await pi.control({ action: "message", id, message });
    await until(() => box.model.requestsFor(message).length > 0);
    leaf.open();
    expect(await pi.control({ action: "observe", id, timeoutSeconds: 60 })).toMatchObject({
      outcome: "completed",
      output: "Waiting.\n\nSteered.\n\nMiddle got leaf done",
    });
    expect(box.model.requestsFor(message)[0].last).toBe(message);
  });
});
