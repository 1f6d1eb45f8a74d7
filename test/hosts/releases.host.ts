import { describe, expect } from "vitest";
import { slowLogin } from "../support/login.ts";
import { bash, call } from "../support/model.ts";
import { until } from "../support/sandbox.ts";
import { test } from "../support/test.ts";
import { alias, expectFlow, install } from "./checks.ts";
import { lacks, PROGRAMS } from "./programs.ts";

const startOf = (name) => [process.execPath, PROGRAMS[name].path];

describe.skipIf(lacks("Pi 1.10.0"))("the oldest Pi", () => {
  const program = startOf("Pi 1.10.0");

  test("runs a flow, counts children's cost and refuses a misspelt tool", async ({ box }) => {
    box.repository();
    box.agent("typo", "tools: read, grpe");
    const pi = box.start([], { program });
    await pi.delegate({ agent: "general", prompt: box.model.script(bash("true")) });
    expect((await pi.send("get_session_stats")).cost).toBeCloseTo(0.04);
    expect((await pi.delegate({ agent: "typo", prompt: "x" })).text).toMatch(/failed:\n.*"grpe"/);
    await expectFlow(box, pi);
  });

  test("stores a login that a stopped child was renewing", async ({ box }) => {
    const login = slowLogin(box);
    const pi = box.start([], { program });
    pi.delegate(login.call);
    await login.begun();
    await pi.send("abort");
    await login.finishLate();
    await until(() => login.token() === "new");
  });
});

describe.for(["1.9.1", "0.87.1"])("Pi %s", (version) => {
  const name = `Pi ${version}`;
  const problem = `pi-subagent needs Pi 1.10.0 or newer, and this is ${version}.`;

  test.skipIf(lacks(name))("is told once which release is needed, and works without the tools", async ({ box }) => {
    const prompt = box.model.script(({ tools }) => tools.join());
    const printed = await box.run(["-p", prompt, "--subagent-max-depth", "1"], { script: PROGRAMS[name].path });
    expect(printed).toEqual({ code: 0, stdout: "read,bash,edit,write\n", stderr: `${problem}\n` });
    const pi = box.start([], { program: startOf(name) });
    await pi.send("new_session");
    expect([pi.notices, pi.stderr]).toEqual([[problem], ""]);
  });

  test.skipIf(lacks(name))("does not run as a child", async ({ box }) => {
    box.configure({ command: startOf(name) });
    const prompt = box.model.script("done");
    expect((await box.start().delegate({ agent: "general", prompt })).text).toMatch(/failed:\n.*while starting/);
    expect(box.model.requestsFor(prompt)).toEqual([]);
  });
});

describe("git", () => {
  test.skipIf(lacks("git 2.34"))("2.34 runs a flow and `git_read`, and `apply` says what it needs", async ({ box }) => {
    install(box, "git", alias(PROGRAMS["git 2.34"].path));
    box.repository();
    const pi = box.start();
    expect(await expectFlow(box, pi, "git version")).toEqual(["git version 2.34.1", "git version 2.34.1"]);
    const reading = box.model.script(call("git_read", { args: ["log", "--format=%s"] }), ({ last }) => last);
    expect((await pi.delegate({ agent: "reviewer", prompt: reading })).text).toContain("two\none\nStart");
    const { details } = await pi.delegate({ agent: "implementer", prompt: box.model.script(bash("echo 3 > three")) });
    // Only a checkout that has changed meanwhile needs a three-way merge.
    box.write("mine", "");
    const applied = await pi.tool("subagent_control", { action: "apply", id: details.runs[0].id });
    expect(applied.text).toContain("needs git 2.38");
  });

  test.skipIf(lacks("git 2.33"))("2.33 is refused before a flow or a worktree starts", async ({ box }) => {
    install(box, "git", alias(PROGRAMS["git 2.33"].path));
    box.repository();
    const units = [{ id: "one", prompt: "x", validation: [{ command: "true" }] }];
    const problem = "pi-subagent needs git 2.34 or newer, and this is 2.33.0.";
    const pi = box.start();
    expect((await pi.tool("subagent_flow", { units })).text).toBe(problem);
    expect((await pi.delegate({ agent: "implementer", prompt: "x" })).text).toContain(`failed:\n${problem}`);
    expect(box.git("branch")).toBe("* main");
  });
});
