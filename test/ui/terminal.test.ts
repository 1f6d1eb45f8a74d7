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

  test("steering, stopping and continuing from /subagents, while the main agent is busy", async ({ box }) => {
    const [working, busy] = [gate(call("read", { path: "x" })), gate("Carrying on.")];
    const terminal = await openTerminal(box, size);
    await terminal.enter(
      box.model.on("Start it", call("subagent", { background: true, calls: [child(box, "impl", working)] }), busy),
    );
    await terminal.shows("In the background: impl", /impl +Thinking/);
    await terminal.enter("/subagents");
    await terminal.shows(/› . impl/, /explore +user +read-only/);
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
    await terminal.shows(/✓ general +impl \(continued\)/, /✓ impl +Summed up\./);
    busy.open();
    await until(
      () => box.model.requests.at(-1).users.filter((text) => text.startsWith("Result of subagent")).length === 2,
    );
    await terminal.enter("Thanks");
    await until(() => !/✓ impl/.test(terminal.screen()));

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

test("the demo runs without a terminal, and leaves the user's home alone", async ({ box }) => {
  const env = { PATH: process.env.PATH, HOME: box.home };
  const before = readdirSync(box.home, { recursive: true });
  const { stdout } = await promisify(execFile)(process.execPath, [join(ROOT, "scripts/demo.ts")], { env });
  expect(stdout).toMatch(
    /scripted.*3\/3 succeeded.*session=tools.*src\/extension\.ts.*1\/1 succeeded.*Earlier you asked me/s,
  );
  expect(readdirSync(box.home, { recursive: true })).toEqual(before);
});
