import { existsSync, readFileSync, statSync } from "node:fs";
import { describe, expect } from "vitest";
import { bash, call, delegate, gate } from "./support/model.ts";
import { until } from "./support/sandbox.ts";
import { test } from "./support/test.ts";

describe("the subagent tool", () => {
  test("runs calls in parallel on real files, and reports them in input order", async ({ box }) => {
    box.write("src/auth.ts", "export const login = 1;\n");
    const second = Promise.withResolvers();
    const slow = box.model.script(call("grep", { pattern: "login" }), async ({ last }) => {
      await second.promise;
      return last;
    });
    const quick = box.model.script(call("find", { pattern: "*.ts" }), ({ last }) => ({
      text: last,
      onSent: second.resolve,
    }));
    const result = await box
      .start()
      .delegate({ agent: "explore", prompt: slow }, { agent: "explore", session: "api", prompt: quick });
    expect(result.text).toBe(
      "2/2 succeeded\n\n[1: explore] completed:\nsrc/auth.ts:1: export const login = 1;\n\n[2: explore session=api] completed:\nsrc/auth.ts",
    );
    expect(result.isError).toBe(false);
  });

  test("fails only the call with an unknown agent, model or cwd", async ({ box }) => {
    const prompt = box.model.script("fine");
    const { text, isError } = await box
      .start()
      .delegate(
        { agent: "explor", prompt },
        { agent: "explore", model: "scripted/smalll", prompt },
        { agent: "explore", model: "scripted/small:hihg", prompt },
        { agent: "explore", cwd: "nowhere", prompt },
        { agent: "Explore", name: "", model: null, cwd: "", session: "", initialContext: "", timeout: null, prompt },
      );
    expect(text).toContain(
      '1/5 succeeded\n\n[1: explor] failed:\nUnknown agent: "explor". Nearest:\n- explore: Finds code',
    );
    expect(text).toContain(
      '[2: explore] failed:\nUnknown model: "scripted/smalll". Nearest with credentials: scripted/small,',
    );
    expect(text).toContain('[3: explore] failed:\nUnknown model: "scripted/small:hihg"');
    expect(text).toContain(`[4: explore] failed:\nThe cwd "${box.cwd}/nowhere" is not a folder.`);
    expect(text).toContain("[5: explore] completed:\nfine");
    expect(isError).toBe(true);
    expect(box.model.requestsFor(prompt)).toHaveLength(1);
  });

  test("refuses a malformed request whole", async ({ box }) => {
    const good = { agent: "explore", prompt: box.model.script("ran") };
    const pi = box.start();
    for (const [calls, cause] of [
      [[good, { ...good, prompt: " " }], 'Call 2: "prompt" is blank'],
      [[good, { ...good, timeout: 0 }], '"timeout" must be whole seconds from 1 to 2147483, not 0'],
      [[{ ...good, inactivityTimeout: 2_147_484 }], '"inactivityTimeout" must be whole seconds'],
      [[{ ...good, session: "x".repeat(121) }], '"session" is over 120 characters'],
      [[{ ...good, session: "a" }, good, { ...good, session: "a", cwd: "." }], "Calls 1 and 3 share a session"],
      [Array(9).fill(good), "calls"],
      [[], "calls"],
    ]) {
      expect(await pi.delegate(...calls)).toMatchObject({ isError: true, text: expect.stringContaining(cause) });
    }
    const unsaved = await box.start(["--no-session"]).delegate(good, { ...good, session: "a" });
    expect(unsaved.text).toContain('"session" needs a saved parent session');
    expect(box.model.requestsFor(good.prompt)).toEqual([]);
  });

  test("passes prompts on verbatim, whatever they start with", async ({ box }) => {
    box.write(`${box.agentDir}/prompts/review.md`, "EXPANDED $@");
    box.write(
      `${box.agentDir}/extensions/command.ts`,
      'export default (pi) => pi.registerCommand("ship", { handler() {} });',
    );
    const prompts = ["/review this\n  now ", "/ship", "@a.txt !ls \u2028 $& é", "\u2063/x"].map((text) =>
      box.model.on(text, "seen"),
    );
    const { text } = await box.start().delegate(...prompts.map((prompt) => ({ agent: "explore", prompt })));
    expect(text).toContain("4/4 succeeded");
    expect(prompts.map((prompt) => box.model.requestsFor(prompt)[0].users)).toEqual(prompts.map((prompt) => [prompt]));
  });

  test("copies the parent's branch without the delegating call, only when asked", async ({ box }) => {
    const pi = box.start();
    await pi.prompt("The password is plum.");
    const [copied, empty] = [box.model.script("a"), box.model.script("b")];
    const { details } = await pi.delegate(
      { agent: "explore", initialContext: "parent", prompt: copied },
      { agent: "explore", prompt: empty },
    );
    const [request] = box.model.requestsFor(copied);
    expect(request.users).toEqual(["The password is plum.", expect.stringMatching(/^task/), copied]);
    expect(request.results).toEqual([]);
    expect(request.tools).toEqual(["read", "grep", "find", "ls"]);
    expect(box.model.requestsFor(empty)[0].users).toEqual([empty]);
    expect(details.runs.map((run) => [run.session.context, run.cost])).toEqual([
      ["parent", 0.01],
      ["empty", 0.01],
    ]);
  });

  test("has plain schemas, and adds at most 3,300 characters to a request", async ({ box }) => {
    box.repository();
    box.write(`${box.agentDir}/agents/tester.md`, "---\ndescription: Runs the tests and explains each failure.\n---\n");
    await box.start().prompt("Hello");
    await box.start(["--no-extensions"]).prompt("Hello");
    const [ours, bare] = box.model.requests.map(({ body }) => JSON.stringify([body.messages, body.tools]));
    expect(box.model.requests[0].tools).toEqual(["read", "bash", "edit", "write", "subagent", "subagent_flow"]);
    expect(ours).not.toMatch(/anyOf|oneOf|"const"|\$ref|subagent-flow/);
    expect(ours.length - bare.length).toBeLessThanOrEqual(3300);
  });
});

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

  test("fails a prompt that an extension in the child swallows", async ({ box }) => {
    const hook =
      'export default (pi) => pi.on("input", () => (process.env.PI_SUBAGENT_DEPTH ? { action: "handled" } : undefined));';
    box.write(`${box.agentDir}/extensions/swallow.ts`, hook);
    expect((await box.start().delegate({ agent: "explore", prompt: "x" })).text).toContain(
      "failed:\nThe child refused its prompt",
    );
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

describe("chains", () => {
  test("pass each output on literally", async ({ box }) => {
    const output = "$& $1 {previous} $`";
    const calls = [
      box.model.script(output),
      `${box.model.script("second")} <{previous}|{previous}>`,
      "then {previous}",
    ];
    const { text } = await box
      .start()
      .tool("subagent", { chain: true, calls: calls.map((prompt) => ({ agent: "explore", session: "s", prompt })) });
    expect(text).toContain("3/3 succeeded");
    const { users } = box.model.requests.find(({ last }) => last.startsWith("then"));
    expect(users).toEqual([calls[0], `${calls[1].split(" <")[0]} <${output}|${output}>`, "then second"]);
  });

  test("start the next step's child early, and skip the rest after a failure", async ({ box }) => {
    const first = gate({ status: 400, text: "No" });
    const later = box.model.script("ran");
    const calls = [box.model.script(first), later, later].map((prompt) => ({ agent: "explore", prompt }));
    const pending = box.start().tool("subagent", { chain: true, calls });
    await until(() => box.children().length === 2);
    first.open();
    expect((await pending).text.match(/\] \w+/g)).toEqual(["] failed", "] skipped", "] skipped"]);
    expect(box.model.requestsFor(later)).toEqual([]);
    await until(() => box.processes().length === 0);
  });
});
