import { existsSync, mkdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { bash, call, delegate, gate } from "./support/model.ts";
import { MOCK, signal, until } from "./support/sandbox.ts";
import { test } from "./support/test.ts";

const sleeping = (box) => box.processes().filter(({ command }) => command.startsWith("sleep 600"));

describe("nothing is left behind", () => {
  const LONG = "cd . && timeout 900 sleep 600; echo over";

  test.for(["SIGKILL", "SIGTERM", "SIGSTOP"])("after %s to a child that runs a command", async (name, { box }) => {
    const pi = box.start();
    const pending = pi.delegate({ agent: "general", prompt: box.model.script(bash(LONG)) });
    await until(
      () =>
        sleeping(box).length === 1 &&
        box.processes().filter(({ command }) => command.startsWith("/bin/sh -c read")).length === 2,
    );
    signal(box.children()[0].pid, name);
    if (name === "SIGSTOP") await pi.send("abort");
    const cause = {
      SIGKILL: "failed:\nThe child was killed by SIGKILL",
      SIGTERM: "failed:\nThe child exited with code 143",
      SIGSTOP: "stopped:",
    };
    expect((await pending).text).toContain(cause[name]);
    await until(() => box.processes().length === 0);
  });

  test("after SIGKILL of the parent, with a frozen child and a grandchild; the next parent clears its files", async ({
    box,
  }) => {
    const nested = box.model.script(delegate({ agent: "worker", prompt: box.model.script(bash(LONG)) }));
    box.agent("worker");
    const pi = box.start();
    pi.delegate({ agent: "general", prompt: nested }).catch(() => {});
    await until(() => sleeping(box).length === 1);
    signal(box.children().find(({ depth }) => depth === 1).pid, "SIGSTOP");
    pi.process.kill("SIGKILL");
    await until(() => box.processes().length === 0);

    const [left] = box.temporary();
    expect(statSync(join(box.tmp, left)).mode & 0o777).toBe(0o700);
    const next = box.start();
    await next.delegate({ agent: "explore", prompt: "x" });
    await next.quit();
    expect(box.temporary()).toEqual([]);
  });

  test("but a server left on purpose lives on, and does not delay the result", async ({ box }) => {
    const pi = box.start();
    const { isError } = await pi.delegate({
      agent: "general",
      prompt: box.model.script(bash("nohup sleep 600 >/dev/null 2>&1 &")),
    });
    await pi.quit();
    await until(() => box.processes().length === 1);
    expect([isError, sleeping(box).length]).toEqual([false, 1]);
  });
});

describe("faults of the child process", () => {
  const run = (box, prompt, fields = {}, command = MOCK) => {
    box.configure({ command });
    return box.start().delegate({ agent: "general", ...fields, prompt });
  };

  test.for([
    ["garbage", "completed:\nsurvived"],
    ["split utf-8", "completed:\né日本😀\u2028end"],
    ["exit 0", "failed:\nThe child exited with code 0 before it answered.\nText so far:\nhalf an ans"],
    ["hold the pipe", "failed:\nThe child exited with code 3"],
  ])("%s", async ([fault, expected], { box }) => {
    expect((await run(box, fault)).text).toContain(expected);
  });

  test("death at start-up, and a command that does not exist", async ({ box }) => {
    const died = await run(box, "x", {}, [...MOCK, "die-at-start"]);
    expect(died.text).toContain("failed:\nThe child exited with code 1 while starting. Error: no such extension");
    expect((await run(box, "x", {}, ["no-such-pi"])).text).toContain("could not be started: spawn no-such-pi ENOENT");
  });

  test("a dialog at start-up, which Pi cannot answer, is named", async ({ box }) => {
    const asking =
      'export default (pi) => pi.on("session_start", async (_, ctx) => { if (process.env.PI_SUBAGENT_DEPTH) await ctx.ui.confirm("Proceed?", ""); });';
    box.write(join(box.agentDir, "extensions/ask.ts"), asking);
    const { text } = await box.start().delegate({ agent: "general", prompt: "x" });
    expect(text).toContain('An extension asked "Proceed?" at start-up');
  });

  test.for(["settings.json", "trust.json"])(
    "a lock that a killed Pi left on %s is waited out",
    async (name, { box }) => {
      const pi = box.start();
      await pi.prompt("Hello");
      mkdirSync(join(box.agentDir, `${name}.lock`));
      const prompt = box.model.script(({ tools }) => tools.join());
      expect((await pi.delegate({ agent: "general", prompt })).text).toContain(
        "completed:\nread,bash,edit,write,subagent",
      );
    },
  );

  test("floods cost no memory and fail nothing", async ({ box }) => {
    box.configure({ command: MOCK });
    const pi = box.start([], { nodeArgs: ["--max-old-space-size=150"] });
    const { text, details } = await pi.delegate({ agent: "general", prompt: "flood" });
    expect(text).toContain("completed:\nafter the flood");
    expect(details.runs[0].failedTools).toBe(1);
  });

  test("an answer over 5 MB is kept cut, with a marker", async ({ box }) => {
    const { text } = await run(box, "huge answer");
    const full = readFileSync(/The full text is in (.*)$/.exec(text)[1], "utf8");
    expect(full.endsWith(`completed:\n${"é".repeat(2.5 * 1024 * 1024)}\n[Cut here: over the limit of 5 MB]`)).toBe(
      true,
    );
  });

  test("a child that answers and will not exit does not hold the result, and is killed", async ({ box }) => {
    expect((await run(box, "answer and stay")).text).toContain("completed:\nanswered");
    expect(box.processes().some(({ command }) => command.includes("node"))).toBe(true);
    await until(() => box.processes().length === 0);
  });

  test.for([
    ["hang", { inactivityTimeout: 2 }, "inactive", "No activity for 2 s (Thinking)."],
    ["deaf", { inactivityTimeout: 2 }, "inactive", "No activity for 2 s (Thinking)."],
    ["stderr only", { inactivityTimeout: 2 }, "inactive", "No activity for 2 s (Thinking)."],
    ["chatter", { inactivityTimeout: 2, timeout: 4 }, "timeout", "Timed out after 4 s (Thinking)."],
    ["long retry", { inactivityTimeout: 2 }, "completed", undefined],
  ])("the watchdogs, on %s", async ([fault, limits, outcome, cause], { box }) => {
    const [snapshot] = (await run(box, fault, limits)).details.runs;
    expect([snapshot.outcome, snapshot.cause]).toEqual([outcome, cause]);
    await until(() => box.processes().length === 0);
  });

  test("a watchdog names the start-up or the command that hung", async ({ box }) => {
    expect((await run(box, "x", { timeout: 1 }, [...MOCK, "hang-at-start"])).text).toContain(
      "Timed out after 1 s (Starting).",
    );
    box.configure({ inactivityTimeout: 6 });
    box.agent("plain");
    const { text } = await box.start().delegate({ agent: "plain", prompt: box.model.script(bash("sleep 600")) });
    expect(text).toContain("failed:\nNo activity for 6 s ($ sleep 600).");
  });
});

describe("the pool", () => {
  test("bounds children across tool calls, admits them in order, and runs no clock while they wait", async ({
    box,
  }) => {
    box.configure({ maxConcurrent: 1 });
    const seen = [];
    const step = (name) => ({
      agent: "explore",
      session: name === "b" ? name : undefined,
      timeout: name === "d" ? 6 : undefined,
      prompt: box.model.script(bash("x"), async () => {
        seen.push(`${name}${box.children().length}`);
        if (name === "a") await new Promise((resolve) => setTimeout(resolve, 6000));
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

describe("the head start", () => {
  /** Starts a tool call that stays unfinished until `finish` is called. */
  function streaming(pi, calls) {
    const pause = gate();
    return { result: pi.tool("subagent", { calls }, { pause }), finish: pause.open };
  }
  const ownPid = (box) => box.model.script(bash("echo $PPID"), ({ last }) => last.trim());

  test("hands the call the child that started while it streamed, which sent nothing before", async ({ box }) => {
    const { result, finish } = streaming(box.start(), [{ agent: "general", prompt: ownPid(box) }]);
    const { pid } = await until(() => box.children()[0]);
    expect(box.model.requests).toHaveLength(1);
    finish();
    expect((await result).details.runs[0].output).toBe(String(pid));
    expect(box.model.requests).toHaveLength(4);
  });

  test.for([
    ["its agent was edited", (box) => box.agent("general", "", "Edited."), "Edited."],
    ["AGENTS.md was written", (box) => box.write("AGENTS.md", "New rules."), "New rules."],
    ["it died", (box) => signal(box.children()[0].pid, "SIGKILL"), "Carry the task"],
  ])("starts cold when %s", async ([, change, expected], { box }) => {
    box.configure({ maxConcurrent: 1 });
    const prompt = ownPid(box);
    const { result, finish } = streaming(box.start(), [{ agent: "general", session: "s", prompt }]);
    const { pid } = await until(() => box.children()[0]);
    change(box);
    finish();
    expect((await result).details.runs[0]).toMatchObject({
      outcome: "completed",
      output: expect.not.stringMatching(`^${pid}$`),
    });
    expect(box.model.requestsFor(prompt)[0].system).toContain(expected);
  });

  test("leaves conversations and the repository as they were when a hook blocks the call", async ({ box }) => {
    box.repository();
    const hook = `export default (pi) => {
      pi.on("session_start", () => pi.appendEntry("started"));
      pi.on("tool_call", ({ input }) => (input.calls?.length > 1 ? { block: true, reason: "No." } : undefined));
    };`;
    box.write(join(box.agentDir, "extensions/block.ts"), hook);
    const pi = box.start();
    const { file } = (await pi.delegate({ agent: "explore", session: "old", prompt: "x" })).details.runs[0].session;
    await until(() => box.children().length === 0);
    const before = readFileSync(file, "utf8");

    const prompt = box.model.script("ran");
    const calls = [
      { agent: "explore", session: "old", prompt },
      { agent: "explore", session: "new", prompt },
      { agent: "implementer", prompt },
    ];
    const { result, finish } = streaming(pi, calls);
    await until(() => box.children().length === 3 && readFileSync(file, "utf8") !== before);
    finish();
    expect((await result).text).toBe("No.");
    await until(() => box.processes().length === 0);
    await pi.quit();
    expect(box.files(join(file, ".."))).toEqual([file]);
    expect(readFileSync(file, "utf8")).toBe(before);
    expect(box.git("branch", "--format=%(refname:short)")).toBe("main");
    expect(box.model.requestsFor(prompt)).toEqual([]);
  });

  test("gives a worktree the user's files as they are at the call", async ({ box }) => {
    box.repository();
    const prompt = box.model.script(call("read", { path: "a.txt" }), ({ last }) => last);
    const { result, finish } = streaming(box.start(), [{ agent: "implementer", prompt }]);
    await until(() => box.children()[0]);
    box.write("a.txt", "edited meanwhile");
    finish();
    expect((await result).text).toBe("1/1 succeeded\n\n[1: implementer] completed:\nedited meanwhile");
  });

  test("is not used in another folder, or when switched off", async ({ box }) => {
    const started = join(box.root, "started");
    const hook = `import fs from "node:fs"; export default (pi) => {
      if (process.env.PI_SUBAGENT_DEPTH) fs.writeFileSync("${started}", "");
      pi.on("tool_call", () => new Promise((done) => setTimeout(done, 2500, { block: true })));
    };`;
    box.write(join(box.agentDir, "extensions/block.ts"), hook);
    await box.start().delegate({ agent: "explore", cwd: box.home, prompt: "x" });
    box.configure({ headStart: false });
    await box.start().delegate({ agent: "explore", prompt: "x" });
    expect(existsSync(started)).toBe(false);
  });
});
