import { describe, expect } from "vitest";
import { bash, call, gate } from "../support/model.ts";
import { test } from "../support/test.ts";

describe("true status", () => {
  test("calls a cut-off answer, an empty one and a provider error failed", async ({ box }) => {
    const steps = [{ text: "The first half", finish: "length" }, { text: " " }, { status: 400, text: "Bad things" }];
    const calls = steps.map((step) => ({
      agent: "explore",
      prompt: box.model.script({ text: "Looking.", ...call("ls") }, step),
    }));
    const { text } = await box.start().delegate(...calls);
    expect(text).toContain("0/3 succeeded");
    expect(text).toContain(
      "[1: explore] failed:\nThe answer was cut off by the model's output limit.\nText so far:\nThe first half",
    );
    expect(text).toContain("[2: explore] failed:\nThe child's answer was empty.\nText so far:\nLooking.");
    expect(text).toContain("[3: explore] failed:\nBad things (400)");
  });

  test("counts an error that the child recovered from as none", async ({ box }) => {
    box.configure({}, { retry: { enabled: true, baseDelayMs: 10, provider: { maxRetries: 0 } } });
    let tries = 0;
    const prompt = box.model.script(call("read", { path: "nope" }), () =>
      tries++ ? "recovered" : { status: 503, text: "overloaded" },
    );
    expect((await box.start().delegate({ agent: "explore", prompt })).text).toBe(
      "1/1 succeeded\n\n[1: explore] completed:\nrecovered",
    );
    expect(tries).toBe(2);
  });

  test("does not pass off the previous answer as a failed follow-up's", async ({ box }) => {
    const pi = box.start();
    await pi.delegate({ agent: "explore", session: "s", prompt: box.model.script("first answer") });
    const { text } = await pi.delegate({
      agent: "explore",
      session: "s",
      prompt: box.model.script({ status: 400, text: "No" }),
    });
    expect(text).toContain("failed:\nNo (400)");
    expect(text).not.toContain("first answer");
  });

  test("hands over on Escape: text so far, last command, files, and an id that continues", async ({ box }) => {
    const streaming = gate();
    const prompt = box.model.script(call("write", { path: "new.txt", content: "x" }), bash("echo hi"), {
      text: "Half a sent",
      pause: streaming,
      stall: true,
    });
    const pi = box.start();
    const pending = pi.delegate({ agent: "general", prompt });
    await pi.next((event) => event.partialResult?.details.runs[0].output === "Half a sent");
    await pi.send("abort");
    const { text, details } = await pending;
    const { id } = details.runs[0];
    expect(text).toBe(
      [
        "0/1 succeeded\n\n[1: general] stopped:\nInterrupted by the user.\nText so far:\nHalf a sent",
        "Last command: echo hi\nFiles changed: new.txt",
        `Continue with subagent_control: {"action":"message","id":"${id}","message":"…"}`,
      ].join("\n"),
    );
    expect(box.children()).toEqual([]);

    const message = box.model.script(({ users }) => `I remember ${users[0]}`);
    expect(await pi.control({ action: "message", id, message })).toMatchObject({
      id,
      outcome: "completed",
      output: `I remember ${prompt}`,
    });
  });
});

test("a silent command is inactivity, unless it is within its own timeout", async ({ box }) => {
  const quiet = (args) => ({
    agent: "general",
    inactivityTimeout: 10,
    prompt: box.model.script(call("bash", args), "Built."),
  });
  const { details } = await box
    .start()
    .delegate(quiet({ command: "sleep 600" }), quiet({ command: "sleep 12", timeout: 600 }));
  expect(details.runs.map(({ outcome, cause }) => [outcome, cause])).toEqual([
    ["inactive", "No activity for 10 s ($ sleep 600)."],
    ["completed", undefined],
  ]);
});
