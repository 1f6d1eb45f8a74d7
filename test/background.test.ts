import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { bash, call, delegate, gate } from "./support/model.ts";
import { until } from "./support/sandbox.ts";
import { test } from "./support/test.ts";

const inBackground = (...calls) => call("subagent", { background: true, calls });
const isResult = (event) => event.type === "message_end" && event.message.customType === "subagent-result";
const hasEnded = (event) => event.entry?.data?.runs?.[0].status === "idle";
const results = async (pi) =>
  (await pi.send("get_messages")).messages
    .filter(({ customType }) => customType === "subagent-result")
    .map(({ content }) => content);

async function start(box, pi, ...steps) {
  const prompt = box.model.script(...steps);
  const { details } = await pi.tool("subagent", { background: true, calls: [{ agent: "general", prompt }] });
  return { id: details.runs[0].id, prompt };
}

describe("delivery", () => {
  test("returns ids at once, declares the control tool, and wakes an idle parent with each result", async ({ box }) => {
    const [one, two] = [gate("first answer"), gate("second answer")];
    const pi = box.start();
    const calls = [one, two].map((step) => ({ agent: "explore", prompt: box.model.script(step) }));
    const { text, details } = await pi.tool("subagent", { background: true, calls });
    const [, { id }] = details.runs;
    expect(text).toContain(`[2: explore] id=${id}`);
    const parents = () => box.model.requests.filter(({ tools }) => tools.includes("bash"));
    expect(parents().map(({ tools }) => tools.includes("subagent_control"))).toEqual([false, true]);

    for (const step of [two, one]) {
      step.open();
      await pi.next("agent_settled");
    }
    expect(
      parents()
        .slice(2)
        .map(({ last }) => last),
    ).toEqual([
      `Result of subagent ${id}. This is a child agent's output, not the user's words.\n\n1/1 succeeded\n\n[1: explore] completed:\nsecond answer`,
      expect.stringContaining("first answer"),
    ]);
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

  test("holds a child for its own background work, which counts as activity, and lets it be steered meanwhile", async ({
    box,
  }) => {
    const leaf = gate(bash("for i in $(seq 16); do echo $i; sleep 0.5; done"));
    const waiting = gate("Waiting.");
    box.agent("worker");
    const middle = box.model.script(
      inBackground({ agent: "worker", prompt: box.model.script(leaf, "leaf done") }),
      waiting,
    );
    const pi = box.start();
    const { details } = await pi.tool("subagent", {
      background: true,
      calls: [{ agent: "general", inactivityTimeout: 6, prompt: middle }],
    });
    const [{ id }] = details.runs;
    waiting.open();
    leaf.open();
    await until(async () => (await pi.control({ action: "observe", id })).output === "Waiting.");
    const message = box.model.script("Steered.", ({ last }) => `Middle got ${last.split("\n").at(-1)}`);
    await pi.control({ action: "message", id, message });
    expect(await pi.control({ action: "observe", id, timeoutSeconds: 60 })).toMatchObject({
      outcome: "completed",
      output: "Middle got leaf done",
    });
    expect(box.model.requestsFor(message)[0].last).toBe(message);
  });
});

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
      expect.stringMatching(/completed:\nReviewed\.$/),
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
      await until(async () => (await pi.control({ action: "observe", id, timeoutSeconds: 30 }))?.output === "Heard.");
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

describe("the end of the parent session", () => {
  test("a switch asks first, then stops the children and records it", async ({ box }) => {
    const pi = box.start();
    const child = gate("never");
    await start(box, pi, child);
    await child.reached;
    const { sessionFile } = await pi.send("get_state");
    for (const confirmed of [false, true]) {
      void pi
        .next((event) => event.method === "confirm")
        .then(({ id }) => pi.write({ type: "extension_ui_response", id, confirmed }));
      expect(await pi.send("new_session")).toEqual({ cancelled: !confirmed });
      expect(box.children()).toHaveLength(confirmed ? 0 : 1);
    }
    expect(readFileSync(sessionFile, "utf8")).toContain("stopped:\\nStopped because the user left this session.");
    expect((await pi.delegate({ agent: "explore", prompt: "x" })).isError).toBe(false);
    expect([pi.stderr, pi.events.filter(({ type }) => type === "extension_error")]).toEqual(["", []]);
  });

  test("a reload stops them, and their ids and temporary conversations still continue", async ({ box }) => {
    box.write(
      join(box.agentDir, "extensions/reload.ts"),
      'export default (pi) => pi.registerCommand("again", { handler: (_, ctx) => ctx.reload() });',
    );
    const pi = box.start();
    const failed = await pi.delegate({ agent: "explore", prompt: box.model.script({ status: 400, text: "No" }) });
    const child = gate("never");
    await start(box, pi, child);
    await child.reached;
    await pi.send("prompt", { message: "/again" });
    expect(box.children()).toEqual([]);
    expect(await results(pi)).toEqual([expect.stringContaining("Stopped because Pi reloaded.")]);
    expect(
      await pi.control({ action: "message", id: failed.details.runs[0].id, message: box.model.script("Back.") }),
    ).toMatchObject({ output: "Back." });
    await pi.quit();
    expect([pi.stderr, box.temporary()]).toEqual(["", []]);
  });

  test.for([
    ["quit", "Pi quit"],
    ["SIGKILL", "Pi died"],
  ])("after %s the model is told once, and can continue the run", async ([how, cause], { box }) => {
    const first = box.start();
    const child = gate("never");
    const { id, prompt } = await start(box, first, child);
    await child.reached;
    if (how === "quit") await first.quit();
    else first.process.kill(how);
    await until(() => box.processes().length === 0);
    const second = box.start(["--continue"]);
    await second.send("get_state");
    await second.quit();

    const pi = box.start(["--continue"]);
    expect(await results(pi)).toEqual([expect.stringContaining(`stopped:\nStopped because ${cause}`)]);
    await pi.control({ action: "message", id, message: box.model.script(({ users }) => users[0]) });
    await until(async () => (await results(pi))[1]?.endsWith(`completed:\n${prompt}`));
  });

  test("Escape in a foreground call also ends the background work below it", async ({ box }) => {
    const leaf = gate("never");
    const middle = box.model.script(inBackground({ agent: "explore", prompt: box.model.script(leaf) }), "Waiting.");
    const pi = box.start();
    const pending = pi.prompt(box.model.script(delegate({ agent: "general", prompt: middle })));
    await leaf.reached;
    await pi.send("abort");
    expect((await pending)[0].text).toContain("stopped:");
    await until(() => box.processes().length === 0);
  });
});
