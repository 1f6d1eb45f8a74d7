import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { bash, call, gate } from "../support/model.ts";
import { signal, until } from "../support/sandbox.ts";
import { test } from "../support/test.ts";

describe("the head start", () => {
  /** Starts a tool call that stays unfinished until `finish` is called. */
  function streaming(pi, calls) {
    const pause = gate();
    return { result: pi.tool("subagent", { calls }, { pause }), finish: pause.open };
  }
  const ownPid = (box) => box.model.script(bash("echo $PPID"), ({ last }) => last.trim());

  test("hands the call the child that started while it streamed, which sent nothing before", async ({ box }) => {
    const { result, finish } = streaming(box.start(), [{ agent: "general", prompt: ownPid(box) }]);
    const { pid } = await until(() => box.waiting()[0]);
    expect(box.model.requests).toHaveLength(1);
    finish();
    expect((await result).details.runs[0].output).toBe(String(pid));
    expect(box.model.requests).toHaveLength(4);
  });

  test("gives the early child the agent as it is at the call", async ({ box }) => {
    const prompt = ownPid(box);
    const { result, finish } = streaming(box.start(), [{ agent: "general", prompt }]);
    await until(() => box.waiting()[0]);
    box.agent("general", "", "Edited.");
    finish();
    expect((await result).isError).toBe(false);
    expect(box.model.requestsFor(prompt)[0].system).toContain("Edited.");
  });

  test.for([
    ["AGENTS.md was written", (box) => box.write("AGENTS.md", "New rules."), "New rules."],
    ["it died", (box) => signal(box.waiting()[0].pid, "SIGKILL"), "Carry the task"],
  ])("starts cold when %s", async ([, change, expected], { box }) => {
    box.configure({ maxConcurrent: 1 });
    const prompt = ownPid(box);
    const { result, finish } = streaming(box.start(), [{ agent: "general", session: "s", prompt }]);
    // Pi names its process once it runs, and a file written before that is simply read.
    const { pid } = await until(() => box.waiting().find(({ command }) => command.startsWith("pi")));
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
    await until(() => box.waiting().length >= 3);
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
    await until(() => box.waiting()[0]);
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
