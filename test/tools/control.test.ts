import { describe, expect } from "vitest";
import { isResult, results, start } from "../support/background.ts";
import { gate } from "../support/model.ts";
import { until } from "../support/sandbox.ts";
import { test } from "../support/test.ts";

describe("subagent_control", () => {
  test("observes, waits and pages; a result that a wait got does not arrive again", async ({ box }) => {
    const pi = box.start();
    const child = gate(`${"x".repeat(1999)}😀tail`);
    const { id, prompt } = await start(box, pi, child);
    await child.reached;
    expect(await pi.control({ action: "observe" })).toEqual({
      runs: [{ id, agent: "general", name: prompt, status: "running" }],
    });
    const expired = await pi.tool("subagent_control", { action: "observe", id, timeoutSeconds: 1 });
    expect(expired.structuredContent).toEqual({
      id,
      agent: "general",
      name: prompt,
      status: "running",
      activity: "Thinking",
      output: "",
      nextOffset: null,
      timedOut: true,
    });

    void pi.next("tool_execution_start").then(child.open);
    const waited = await pi.control({ action: "observe", id, timeoutSeconds: 60 });
    expect(waited).toMatchObject({
      status: "idle",
      outcome: "completed",
      output: "x".repeat(1999),
      nextOffset: 1999,
      timedOut: false,
    });
    expect(await pi.control({ action: "observe", id, offset: 1999 })).toMatchObject({
      output: "😀tail",
      nextOffset: null,
    });
    expect(await results(pi)).toEqual([]);
  });

  test("a chain that a wait got is not delivered after a restart either", async ({ box }) => {
    const pi = box.start();
    const last = gate("b");
    const calls = ["a", last].map((step) => ({ agent: "explore", prompt: box.model.script(step) }));
    const { details } = await pi.tool("subagent", { background: true, chain: true, calls });
    void pi.next("tool_execution_start").then(last.open);
    expect((await pi.control({ action: "observe", id: details.runs[1].id, timeoutSeconds: 60 })).output).toBe("b");
    await pi.quit();
    expect(await results(box.start(["--continue"]))).toEqual([]);
  });

  test("an aborted wait ends only the wait", async ({ box }) => {
    const pi = box.start();
    const child = gate("still came");
    const { id } = await start(box, pi, child);
    const waiting = pi.tool("subagent_control", { action: "observe", id, timeoutSeconds: 200 });
    await pi.next("tool_execution_start");
    await pi.send("abort");
    await waiting;
    child.open();
    expect((await pi.next(isResult)).message.content).toContain("still came");
  });

  test("steers a running child verbatim, and continues an idle one under its id", async ({ box }) => {
    const pi = box.start();
    const child = gate("Which file?");
    const { id, prompt } = await start(box, pi, child);
    await child.reached;
    const steer = box.model.on("/review a.txt", "Reviewed.");
    expect(await pi.control({ action: "message", id, message: steer })).toMatchObject({ status: "running" });
    child.open();
    await pi.next("agent_settled");

    const again = box.model.script(({ users }) => users.join("|"));
    const delivered = pi.next(isResult);
    await pi.control({ action: "message", id, message: again });
    await delivered;
    expect(await results(pi)).toEqual([
      expect.stringMatching(/completed:\nWhich file\?\n\nReviewed\.$/),
      expect.stringContaining(`${prompt}|${steer}|${again}`),
    ]);
    expect((await pi.control({ action: "observe" })).runs).toHaveLength(1);
  });

  test("never loses a message that races the end of a run", async ({ box }) => {
    const pi = box.start();
    for (const lead of [0, 4, 8, 12, 20, 40]) {
      const child = gate("Done.");
      const { id } = await start(box, pi, child);
      await child.reached;
      const message = box.model.script("Heard.");
      const pause = () => {
        child.open();
        return new Promise((resolve) => setTimeout(resolve, lead));
      };
      await pi.tool("subagent_control", { action: "message", id, message }, { pause });
      await until(async () =>
        (await pi.control({ action: "observe", id, timeoutSeconds: 30 }))?.output.endsWith("Heard."),
      );
      expect(box.model.requestsFor(message)).toHaveLength(1);
    }
  });

  test("stops queued and running runs, and says which messages went unread", async ({ box }) => {
    box.configure({ maxConcurrent: 1 });
    const pi = box.start();
    const child = gate("never");
    const running = await start(box, pi, child);
    const queued = await start(box, pi, "never");
    await child.reached;
    for (const { id } of [queued, running]) {
      await pi.control({ action: "message", id, message: "One more thing" });
      expect(await pi.control({ action: "stop", id })).toMatchObject({
        status: "idle",
        outcome: "stopped",
        stopReason: "Stopped by the main agent.",
        notes: ["Not read before the end: One more thing"],
      });
    }
    expect(box.model.requestsFor(queued.prompt)).toEqual([]);
    expect([box.children(), await results(pi)]).toEqual([[], []]);
  });

  test("answers bad input with what to send instead", async ({ box }) => {
    const pi = box.start();
    const { id } = await start(box, pi, gate());
    for (const [input, text] of [
      [{ action: "stop", id: "nope" }, 'No run has the id "nope"; send observe without an id to list them.'],
      [{ action: "stop" }, 'stop needs an "id"; send observe without one to list them.'],
      [{ action: "message", id, message: "" }, 'message needs text; send it in "message".'],
      [
        { action: "stop", id, message: "Bye" },
        'stop takes no text; leave out "message", or send action "message" instead.',
      ],
      [
        { action: "observe", timeoutSeconds: 5 },
        'A wait needs an "id"; send one, or leave out "timeoutSeconds" to list the runs.',
      ],
      [{ action: "observe", id, timeoutSeconds: 241 }, 'Send a "timeoutSeconds" from 0 to 240.'],
      [{ action: "observe", id, limit: 32_001 }, 'Send a "limit" from 1 to 32000.'],
    ]) {
      expect(await pi.tool("subagent_control", input)).toMatchObject({ isError: true, text });
    }
  });
});
