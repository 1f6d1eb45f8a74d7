import { chmodSync, existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { bash, call, gate } from "../support/model.ts";
import { PI_PACKAGE } from "../support/pi.ts";
import { test } from "../support/test.ts";

const step = (box, agent, action, more) => ({
  agent,
  ...more,
  prompt: box.model.script(action, ({ last }) => last.trim()),
});
const control = (pi, action, id) => pi.tool("subagent_control", { action, id });

describe("a chain", () => {
  test("implements, reviews and fixes in one worktree, which is then applied", async ({ box }) => {
    box.repository();
    const pi = box.start();
    const calls = [
      step(box, "implementer", bash("echo new > a.txt; mkdir made"), { session: "s" }),
      step(box, "reviewer", call("read", { path: "a.txt" })),
      step(box, "general", bash("touch here; pwd"), { cwd: "made" }),
      step(box, "implementer", bash("echo fixed >> a.txt"), { session: "s" }),
    ];
    const { text, details } = await pi.tool("subagent", { chain: true, calls });
    const [first, review, inFolder, fix] = details.runs;
    expect([review.output, inFolder.output, fix.session.created]).toEqual([
      "new",
      join(first.worktree.path, "made"),
      false,
    ]);
    expect([text.match(/^Worktree: /gm).length, box.git("status", "--short")]).toEqual([1, ""]);
    expect(text).not.toContain("applied already");

    const request = JSON.parse(/subagent_control (\{.*\})/.exec(text)[1]);
    expect((await pi.tool("subagent_control", request)).text).toContain("2 files changed: a.txt, made/here.");
    expect([box.read("a.txt"), box.git("branch")]).toEqual(["new\nfixed\n", "* main"]);
    expect((await control(pi, "apply", first.id)).text).toContain("has no worktree any more");
    expect((await pi.control({ action: "observe", id: first.id })).notes).toBeUndefined();
  });

  test("stays out of the checkout after a step that changed nothing, and so does a follow-up", async ({ box }) => {
    box.repository();
    const pi = box.start();
    const calls = [step(box, "implementer", bash("true")), step(box, "general", bash("touch b"))];
    const { id, worktree } = (await pi.tool("subagent", { chain: true, calls })).details.runs[1];
    await pi.control({ action: "message", id, message: box.model.script(bash("touch c"), "Done.") });
    expect([box.git("status", "--short"), box.git("ls-tree", "--name-only", worktree.branch)]).toEqual([
      "",
      "a.txt\nb\nc",
    ]);
  });
});

test("a chain's step is told where the work of each item before it is", async ({ box }) => {
  box.repository();
  const merging = box.model.script(({ last }) => last);
  const calls = [
    step(box, "implementer", bash("touch b"), { items: ["x", "y"] }),
    { agent: "reviewer", prompt: `${merging} {previous}` },
  ];
  calls[0].prompt += " {item}";
  const [x, y, last] = (await box.start().tool("subagent", { chain: true, calls })).details.runs;
  expect(last.output.match(/(?<=Its work is in ).*/g)).toEqual([x.worktree.path, y.worktree.path]);
});

describe("subagent_control", () => {
  const working = async (box, pi) =>
    (await pi.delegate(step(box, "implementer", bash("echo child > a.txt")))).details.runs[0];

  test("names the files of a conflict, and discards so that the work can be had back", async ({ box }) => {
    box.repository();
    const pi = box.start();
    const { id, worktree } = await working(box, pi);
    box.write("a.txt", "user\n");
    expect(await control(pi, "apply", id)).toMatchObject({
      isError: true,
      text: expect.stringContaining("in: a.txt."),
    });
    expect((await control(pi, "apply", "nonsense")).text).toContain(`send one of these as "id": ${worktree.branch}`);
    const { text } = await control(pi, "discard", id);
    expect([existsSync(worktree.path), box.read("a.txt")]).toEqual([false, "user\n"]);
    box.git(.../back: git (.*)/.exec(text)[1].split(" "));
    expect(box.git("show", `${worktree.branch}:a.txt`)).toBe("child");
  });

  test("applies nothing in a plan mode", async ({ box }) => {
    box.repository();
    const pi = box.start(["-e", join(PI_PACKAGE, "examples/extensions/plan-mode/index.ts")]);
    const { id } = await working(box, pi);
    await pi.send("prompt", { message: "/plan" });
    expect([(await control(pi, "apply", id)).text, box.read("a.txt")]).toEqual([
      expect.stringContaining("needs to write"),
      "a\n",
    ]);
  });

  test("leaves a worktree in which another Pi's run is working", async ({ box }) => {
    box.repository();
    const [pi, other] = [box.start(), box.start()];
    const { id, worktree } = await working(box, pi);
    const busy = gate("Done.");
    const pending = other.delegate({ agent: "general", cwd: worktree.path, prompt: box.model.script(busy) });
    await busy.reached;
    expect((await control(pi, "discard", id)).text).toContain("is in use");
    busy.open();
    await pending;
    expect((await control(pi, "apply", id)).text).toMatch(/^Applied/);
  });
});

test.for([
  ["write", "echo new > new.txt", []],
  ["edit", "echo more >> a.txt", ["--exclude-tools", "edit"]],
])("a gate on %s sees the files of apply, whichever tools are active", async ([tool, command, args], { box }) => {
  box.repository();
  const rule = `export default (pi) => pi.on("tool_call", ({ toolName }) => toolName === "${tool}" ? { block: true, reason: "Denied." } : undefined);`;
  box.write(join(box.agentDir, "extensions/rule.ts"), rule);
  const pi = box.start(args);
  const { details } = await pi.delegate({
    agent: "general",
    isolation: "worktree",
    prompt: box.model.script(bash(command)),
  });
  const { text } = await pi.tool("subagent_control", { action: "apply", id: details.runs[0].id });
  expect([text, box.git("status", "--short")]).toEqual([expect.stringMatching(/Nothing was applied.*Denied/), ""]);
});

describe("the loop of implement, review, fix and apply", () => {
  test("tells all of the user's work, reviews by a run's id, and commits in a dirty checkout", async ({ box }) => {
    box.repository({ "a.txt": "a\n", "gone.txt": "x\n" });
    box.write("notes.txt", "mine\n");
    const pi = box.start();
    const building = step(box, "implementer", bash("seq 50 > a.txt; rm gone.txt notes.txt"));
    const { text, details } = await pi.delegate(building);
    const [{ id, worktree }] = details.runs;
    const start = box.git("rev-parse", "--short=12", `${worktree.branch}~`);
    expect(text).toContain(`Its work starts from ${start}. That commit holds the user's uncommitted changes`);
    expect(text).toContain(`"cwd": "${id}"`);

    const reviewing = step(box, "reviewer", call("read", { path: "a.txt" }), { cwd: id });
    expect((await pi.delegate(reviewing)).details.runs[0].output).toMatch(/^1\n2\n/);
    for (const { prompt } of [building, reviewing])
      expect(box.model.requestsFor(prompt)[0].system).toContain(`starts from commit ${start}`);
    const first = await pi.control({ action: "diff", id, paths: ["a.txt"], limit: 200 });
    const rest = await pi.control({ action: "diff", id, paths: ["a.txt"], offset: first.nextOffset });
    expect([first.output + rest.output, rest.nextOffset]).toEqual([expect.stringMatching(/^ a.txt .*\+50$/s), null]);

    expect((await control(pi, "apply", id)).text).toContain("not committed: notes.txt (a new file).");
    await pi.control({
      action: "message",
      id,
      message: box.model.script(bash(`git checkout ${start} notes.txt`), "Done."),
    });
    const applied = await pi.tool("subagent_control", { action: "apply", id, commit: true, message: "Count" });
    expect(applied.text).toMatch(/1 file changed: a.txt; 1 file deleted: gone.txt.\nCommitted on main: \w{7} "Count"/);
    expect([box.git("status", "--short"), (await pi.delegate(reviewing)).text]).toEqual([
      "?? notes.txt",
      expect.stringContaining("which has no worktree"),
    ]);

    expect((await control(pi, "undo", id)).text).toMatch(/^Undid .*Taken off the branch: \w{7} "Count"/s);
    expect([box.read("a.txt"), box.git("log", "--format=%s")]).toEqual(["a\n", "Start"]);
    expect((await control(pi, "apply", id)).text).toContain("\nNothing was committed.");
  });

  test("runs a command after apply on the new files, and messages to two runs at once", async ({ box }) => {
    box.repository();
    const pi = box.start();
    const calls = [step(box, "implementer", bash("echo child > a.txt")), step(box, "general", bash("true"))];
    const ids = (await pi.delegate(...calls)).details.runs.map(({ id }) => id);
    const together = (...steps) => pi.prompt(box.model.script({ calls: steps.flatMap((each) => each.calls) }));
    const gates = ids.map(() => gate("Done."));
    const messages = ids.map((id, n) => ({ action: "message", id, message: box.model.script(gates[n]) }));
    const pending = together(...messages.map((input) => call("subagent_control", input)));
    await Promise.all(gates.map(({ reached }) => reached));
    for (const { open } of gates) open();
    await pending;
    const [, seen] = await together(call("subagent_control", { action: "apply", id: ids[0] }), bash("cat a.txt"));
    expect(seen.text).toBe("child\n");
  });

  test("commits nothing that a gate on git commit forbids", async ({ box }) => {
    box.repository();
    const rule = `export default (pi) => pi.on("tool_call", ({ input }) => /git commit/.test(input.command) ? { block: true, reason: "Denied." } : undefined);`;
    box.write(join(box.agentDir, "extensions/rule.ts"), rule);
    const pi = box.start();
    const [{ id }] = (await pi.delegate(step(box, "implementer", bash("touch b")))).details.runs;
    const { text } = await pi.tool("subagent_control", { action: "apply", id, commit: true });
    expect([text, box.git("status", "--short")]).toEqual([expect.stringMatching(/^Nothing was applied.*Denied/), ""]);
  });

  test("a Pi that is killed while git prepares to move the branch leaves the branch where it was", async ({ box }) => {
    const start = box.repository();
    const pi = box.start();
    const [{ id }] = (await pi.delegate(step(box, "implementer", bash("touch b")))).details.runs;
    const kill = `kill -9 ${pi.process.pid}; while kill -0 ${pi.process.pid}; do sleep 0.1; done 2>/dev/null`;
    const hook = `#!/bin/sh\nif [ $1 = prepared ] && grep -q refs/heads/main; then ${kill}; fi`;
    chmodSync(box.write(".git/hooks/reference-transaction", hook), 0o755);
    await expect(pi.tool("subagent_control", { action: "apply", id, commit: true })).rejects.toThrow("Pi exited");
    const { stderr } = await box.run(["-p", "Hello"]);
    expect([stderr, box.git("rev-parse", "main"), box.git("status", "--short")]).toEqual([
      expect.stringContaining("taken back"),
      start,
      "",
    ]);
  });

  test("a Pi that is killed between two files leaves a checkout that the next one puts back", async ({ box }) => {
    box.repository({ "a.txt": "a\n", "b.txt": "b\n" });
    box.write("b.txt", "user\n");
    const killer = `const fs = require("fs"), { linkSync } = fs;
      fs.linkSync = (from, to) => String(to).endsWith("b.txt") ? process.kill(process.pid, "SIGKILL") : linkSync(from, to);
      require("module").syncBuiltinESMExports();`;
    const pi = box.start([], { nodeArgs: ["--require", box.write("../killer.cjs", killer)] });
    const [{ id }] = (await pi.delegate(step(box, "implementer", bash("echo child | tee -a a.txt b.txt")))).details
      .runs;
    await expect(control(pi, "apply", id)).rejects.toThrow("Pi exited");
    expect([box.read("a.txt"), existsSync(join(box.cwd, "b.txt"))]).toEqual(["a\nchild\n", false]);

    const next = box.start(["--continue"]);
    expect(JSON.stringify(await next.send("get_messages"))).toContain("was cut short, and has been taken back");
    expect([box.read("a.txt"), box.read("b.txt")]).toEqual(["a\n", "user\n"]);
    await control(next, "apply", id);
    expect([box.read("a.txt"), box.read("b.txt")]).toEqual(["a\nchild\n", "user\nchild\n"]);
  });
});
