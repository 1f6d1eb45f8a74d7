import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect } from "vitest";
import { bash, call, delegate } from "./support/model.ts";
import { PI_PACKAGE } from "./support/pi.ts";
import { until } from "./support/sandbox.ts";
import { test } from "./support/test.ts";

const warningsIn = (request) =>
  request.users.filter((text) => text.includes("Wrap up")).map((text) => text.split(".")[0]);

describe("limits", () => {
  async function run(box, fields, steps) {
    box.agent("limited", fields);
    const prompt = box.model.script(...steps);
    const pi = box.start();
    const [snapshot] = (await pi.delegate({ agent: "limited", prompt })).details.runs;
    return { ...snapshot, pi, requests: box.model.requestsFor(prompt) };
  }
  const work = (turns) => Array(turns).fill(call("read", { path: "x" }));

  test("an answer on the last turn succeeds, after one warning for limits that fall together", async ({ box }) => {
    const { outcome, requests } = await run(box, "maxTurns: 5\nmaxCost: 0.049", [...work(4), "Just in time"]);
    expect(outcome).toBe("completed");
    expect(requests.map(warningsIn)).toEqual([[], [], [], [], ["You are running out of turns and budget"]]);
  });

  test.for([
    ["maxTurns: 3", "turn_limit", "Reached its limit of 3 turns."],
    ["maxCost: 0.025", "cost_limit", "Reached its limit of $0.025."],
  ])("%s sends no request beyond it, and a follow-up starts afresh", async ([fields, outcome, cause], { box }) => {
    const result = await run(box, fields, work(9));
    expect(result).toMatchObject({ outcome, cause, turns: 3 });
    expect(result.requests).toHaveLength(3);
    const message = box.model.script(...work(1), "Finished");
    expect(await result.pi.control({ action: "message", id: result.id, message })).toMatchObject({
      outcome: "completed",
    });
  });

  test("what a child's own children cost counts against it", async ({ box }) => {
    const nested = delegate({ agent: "explore", prompt: box.model.script(...work(3), "leaf") });
    const { outcome, requests } = await run(box, "maxCost: 0.04", [nested, "never"]);
    expect([outcome, requests.length]).toEqual(["cost_limit", 1]);
  });

  test("at 80% of its time the child is told once", async ({ box }) => {
    const step = (request) => (warningsIn(request).length > 0 ? "Wrapped up" : bash("sleep 0.2"));
    const { output, requests } = await run(box, "timeout: 12", Array(99).fill(step));
    expect([output, warningsIn(requests.at(-1))]).toEqual(["Wrapped up", ["You are running out of time"]]);
  });
});

describe("a child's dialogs", () => {
  const GATE = ["-e", join(PI_PACKAGE, "examples/extensions/permission-gate.ts")];
  const isDialog = (event) => /^(select|confirm|input|editor)$/.test(event.method ?? "");
  const removing = (box, dir) => {
    box.write(`${dir}/file`, "x");
    return box.model.script(bash(`rm -rf ${dir} && echo removed`), ({ last }) => last);
  };

  test("reach the user one at a time, and each answer goes to its own child", async ({ box }) => {
    const pi = box.start(GATE);
    const calls = ["yes", "no"].map((name) => ({ agent: "general", name, prompt: removing(box, name) }));
    const pending = pi.delegate(...calls);
    await pi.next((event) => event.partialResult?.details.runs.every(({ asking }) => asking));
    for (const index of [0, 1]) {
      await until(() => pi.events.filter(isDialog)[index]);
      const dialogs = pi.events.filter(isDialog);
      expect(dialogs).toHaveLength(index + 1);
      const { id, title } = dialogs[index];
      expect(title).toMatch(/^\[general · (\w+)\] .*rm -rf \1/s);
      pi.write({ type: "extension_ui_response", id, value: title.includes("yes") ? "Yes" : "No" });
    }
    expect((await pending).details.runs.map(({ output }) => output.trim())).toEqual(["removed", "Blocked by user"]);
  });

  test("come from any depth, with the watchdogs of every ancestor paused", async ({ box }) => {
    box.agent("worker", "timeout: 7\ninactivityTimeout: 6");
    const middle = box.model.script(
      delegate({ agent: "worker", name: "inner", prompt: removing(box, "build") }),
      ({ last }) => last,
    );
    const pi = box.start(GATE);
    const pending = pi.delegate({ agent: "general", name: "outer", timeout: 10, inactivityTimeout: 6, prompt: middle });
    const { id, title } = await pi.next(isDialog);
    expect(title).toContain("[general · outer] [worker · inner] ");
    await sleep(10_000);
    pi.write({ type: "extension_ui_response", id, value: "Yes" });
    expect((await pending).text).toContain("[1: worker] completed:\nremoved");
  });

  test("of every kind are passed on, and one that expires in the child is withdrawn", async ({ box }) => {
    const asking = `export default (pi) => pi.on("tool_call", async ({ toolName }, { ui }) => {
      if (toolName !== "ls") return;
      const answers = [await ui.confirm("Expires", "", { timeout: 300 })];
      answers.push(await ui.confirm("Sure?", "\\x1b[2J"), await ui.input("Name?"), await ui.editor("Text?", "draft"));
      return { block: true, reason: answers.join() };
    });`;
    box.write(join(box.agentDir, "extensions/ask.ts"), asking);
    const pi = box.start();
    pi.on("event", ({ id, method, title, message, prefill }) => {
      const answer = {
        confirm: { confirmed: message === "␛[2J" },
        input: { value: "Ada" },
        editor: { value: `${prefill} 2` },
      }[method];
      if (answer && !title.includes("Expires")) pi.write({ type: "extension_ui_response", id, ...answer });
    });
    const { details } = await pi.delegate({
      agent: "explore",
      prompt: box.model.script(call("ls"), ({ last }) => last),
    });
    expect(details.runs[0].output).toBe("false,true,Ada,draft 2");
  });

  test("are cancelled with no user to ask, and by Escape", async ({ box }) => {
    const prompt = box.model.script(delegate({ agent: "general", prompt: removing(box, "kept") }), ({ last }) => last);
    expect((await box.run([...GATE, "--print", prompt])).stdout).toContain("Blocked by user");
    const pi = box.start(GATE);
    const pending = pi.prompt(prompt);
    await pi.next(isDialog);
    await pi.send("abort");
    expect((await pending)[0].text).toContain("stopped:");
    expect(box.read("kept/file")).toBe("x");
  });
});
