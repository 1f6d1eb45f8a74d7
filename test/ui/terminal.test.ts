import { execFile } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect } from "vitest";
import { bash, call, delegate, gate } from "../support/model.ts";
import { PI_PACKAGE, ROOT } from "../support/pi.ts";
import { until } from "../support/sandbox.ts";
import { openTerminal } from "../support/terminal.ts";
import { test } from "../support/test.ts";

const child = (box, name, ...steps) => ({ agent: "general", name, prompt: box.model.script(...steps) });

describe.for([
  { columns: 120, rows: 40 },
  { columns: 60, rows: 20 },
])("in a terminal of $columns x $rows", (size) => {
  test("a parallel call, an approval and Escape; the block still draws after a restart", async ({ box }) => {
    box.write("build/x", "x");
    const terminal = await openTerminal(box, {
      ...size,
      args: ["-e", join(PI_PACKAGE, "examples/extensions/permission-gate.ts")],
    });
    const calls = [
      child(box, "tests", { status: 400, text: "Context length exceeded" }),
      child(box, "errors", bash("sleep 600")),
      child(box, "docs", bash("rm -rf build"), "Cleaned \x1b[2Jup."),
    ];
    await terminal.enter(box.model.on("Review this", delegate(...calls)));
    await terminal.shows("[general · docs]", "rm -rf build", /\? docs +Needs you/);
    terminal.press("Enter");
    await terminal.shows(/✗ tests +Context length exceeded \(400\)/, /errors +\$ sleep 600/, /✓ docs +Cleaned up\./);
    expect(existsSync(join(box.cwd, "build"))).toBe(false);
    terminal.press("Escape");
    await terminal.shows(/■ errors +Interrupted by the user/, "1 done · 1 failed · 1 stopped");
    await until(() => box.children().length === 0);

    terminal.press("C-d");
    await until(() => box.processes().length === 0);
    const again = await openTerminal(box, { ...size, args: ["--continue"] });
    await again.shows(/✓ docs +Cleaned up\./, "1 done · 1 failed · 1 stopped");
  });

  test("an earlier session's worktrees in /subagents: the diff, apply and discard", async ({ box }) => {
    box.repository();
    const making = (name) => ({
      ...child(box, name, bash(`printf '${name}\\033[2J' > ${name}.txt`)),
      isolation: "worktree",
    });
    await box.start().delegate(making("one"), making("two"));
    const terminal = await openTerminal(box, size);
    await terminal.enter("/subagents");
    await terminal.shows(/› . one-\w+ +1 file changed/, /two-\w+ +1 file changed/, "a apply");
    terminal.press("Enter");
    await terminal.shows("+one", "one.txt | 1 +");
    terminal.press("a");
    await terminal.shows("Press a again");
    terminal.press("a");
    await terminal.shows("Applied subagent/one-", /› . two-/);
    terminal.press("d", "d");
    await terminal.shows("Discarded subagent/two-");
    expect([box.git("status", "--short"), box.git("branch")]).toEqual(["?? one.txt", "* main"]);
  });

  test("starting an agent by command and from the list, and stopping it from its transcript", async ({ box }) => {
    box.agent("auditor", "userOnly: true\ncolour: red");
    const terminal = await openTerminal(box, size);
    terminal.press("-l", "/subagents aud");
    await terminal.shows(/→ auditor/);
    terminal.press("Tab");
    await terminal.enter(box.model.on("check the books", "All square."));
    await terminal.shows(/✓ auditor/, "All square.");
    await until(() =>
      box.model.requests.some(({ last }) => /All square.*started it with: "check the books"/s.test(last)),
    );

    await terminal.enter("/subagents");
    await terminal.shows("no effect here: colour", /auditor +user/, "Tests.");
    terminal.press("Down", "Down", "Enter");
    await terminal.shows("A task for auditor", "~/.pi/agent/agents/auditor.md");
    await terminal.enter(box.model.on("count again", bash("sleep 600")));
    await terminal.shows(/› . count again .*sleep 600/);
    terminal.press("Enter");
    await terminal.shows("ctrl+x stop");
    terminal.press("C-x");
    await terminal.shows("Stopped by the user.", "enter continue");
  });

  test("b sends a fan-out to the background, and the main agent goes on", async ({ box }) => {
    box.configure({ maxConcurrent: 2 });
    const items = Array.from({ length: 40 }, (_, n) => `file-${n}`);
    const prompt = `${box.model.script(({ last }) => (last.endsWith("-0") ? { status: 400, text: "Broken" } : gate()))} {item}`;
    const terminal = await openTerminal(box, size);
    await terminal.enter(box.model.on("Audit", delegate({ agent: "explore", items, prompt }), "Going on."));
    const screen = await terminal.shows("explore × 40", /✗ file-0 +Broken/, "1 failed · 2 working · 37 queued");
    expect(screen.match(/file-\d+/g)).toEqual(["file-0", "file-1", "file-2"]);
    await terminal.enter("/subagents");
    await terminal.shows("b background");
    terminal.press("b", "Escape");
    await terminal.shows("In the background: 40 runs", /… 3\d more/);
    await until(() => box.model.requests.some(({ results }) => results.join().includes("The user sent this call")));
  });

  test("steering, stopping and continuing from /subagents, while the main agent is busy", async ({ box }) => {
    const [working, busy] = [gate(call("read", { path: "x" })), gate("Carrying on.")];
    const terminal = await openTerminal(box, size);
    await terminal.enter(
      box.model.on("Start it", call("subagent", { background: true, calls: [child(box, "impl", working)] }), busy),
    );
    await terminal.shows("In the background: impl", /impl +Thinking/);
    await terminal.enter("/subagents");
    await terminal.shows(/› . impl/, /explore +\S.* read-only/);
    terminal.press("Enter");
    await terminal.shows("enter steer");
    await terminal.enter(box.model.on("skip the slow tests", bash("echo skipping; sleep 600")));
    await terminal.shows("not read yet: skip the slow tests");
    working.open();
    await terminal.shows("$ echo skipping; sleep 600");
    terminal.press("Escape");
    await terminal.shows("x stop", "1 working");
    terminal.press("x");
    await terminal.shows(/■ impl .*Stopped by the user/);

    terminal.press("Enter");
    await terminal.shows("enter continue");
    await terminal.enter(box.model.on("now sum up", "Summed up."));
    await terminal.shows("Summed up.", "Done");
    terminal.press("Escape");
    await terminal.shows("x stop");
    terminal.press("Escape");
    await until(() => !terminal.screen().includes("x stop"));
    expect(await terminal.shows(/✓ general +impl \(continued\)/, "Summed up.")).not.toMatch(/✓ impl/);
    busy.open();
    await until(
      () => box.model.requests.at(-1).users.filter((text) => text.startsWith("Result of subagent")).length === 2,
    );
    await terminal.enter("Thanks");
    await until(() => box.model.requests.at(-1).last === "Thanks");

    terminal.press("C-d");
    await until(() => box.processes().length === 0);
    const again = await openTerminal(box, { ...size, args: ["--continue"] });
    await again.enter("/subagents");
    await again.shows(/› ✓ impl .*Summed up\./);
  });
});

test("a background result survives Escape, and a stopped child's dialog leaves the screen", async ({ box }) => {
  const [result, busy] = [gate("Found it."), gate("never")];
  const terminal = await openTerminal(box, {
    args: ["-e", join(PI_PACKAGE, "examples/extensions/permission-gate.ts")],
  });
  await terminal.enter(
    box.model.on("Start it", call("subagent", { background: true, calls: [child(box, "search", result)] }), busy),
  );
  await busy.reached;
  result.open();
  await terminal.shows(/✓ general +search/);
  terminal.press("Escape");
  await terminal.shows("aborted");

  const stopping = gate(({ last }) => call("subagent_control", { action: "stop", id: /id=(\w+)/.exec(last)[1] }));
  await terminal.enter(
    box.model.on(
      "Go on",
      call("subagent", { background: true, calls: [child(box, "risky", bash("sudo true"))] }),
      stopping,
    ),
  );
  await terminal.shows("Allow?");
  stopping.open();
  expect(await terminal.shows("Stopped risky")).not.toContain("Allow?");
  expect(box.model.requestsFor("Go on")[0].users.filter((text) => text.endsWith("Found it."))).toHaveLength(1);
});

test("a script's runs show in the widget, and a flow that was cut short shows as a notice", async ({ box }) => {
  box.repository();
  const terminal = await openTerminal(box, { args: ["--tools", "+codemode"] });
  const working = gate("Done.");
  const code = `await tools.subagent(${JSON.stringify({ calls: [child(box, "scripted", working)] })})`;
  const validation = [{ command: "sleep", args: ["600"] }];
  const units = ["one", "two"].map((id) => ({ id, validation, prompt: box.model.script(bash(`touch ${id}`)) }));
  await terminal.enter(box.model.on("Go", call("codemode", { code }), call("subagent_flow", { units })));
  await terminal.shows(/. scripted +Thinking/);
  working.open();
  await terminal.shows(/one +Validating/, /○ two +Built/, "1 working · 1 built");
  await until(() => box.processes().some(({ command }) => command.startsWith("sleep 600")));
  process.kill(box.processes().find(({ command, depth }) => /^pi\b/.test(command) && !depth).pid, "SIGKILL");
  await until(() => box.processes().length === 0);
  const again = await openTerminal(box, { args: ["--continue"] });
  expect(await again.shows("flow was cut short")).not.toContain("[subagent-result]");
});

test("the demo runs without a terminal, and leaves the user's home alone", async ({ box }) => {
  const env = { PATH: process.env.PATH, HOME: box.home };
  const before = readdirSync(box.home, { recursive: true });
  const { stdout } = await promisify(execFile)(process.execPath, [join(ROOT, "scripts/demo.ts")], { env });
  expect(stdout).toMatch(
    /scripted.*3\/3 succeeded.*session=tools.*src\/extension\.ts.*1\/1 succeeded.*Earlier you asked me/s,
  );
  expect(readdirSync(box.home, { recursive: true })).toEqual(before);
});
