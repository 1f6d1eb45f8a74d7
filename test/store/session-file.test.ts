import { createHash } from "node:crypto";
import { readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect } from "vitest";
import { gate } from "../support/model.ts";
import { signal, until } from "../support/sandbox.ts";
import { test } from "../support/test.ts";

const named = (prompt, more = {}) => ({ agent: "explore", session: "api", ...more, prompt });
const entriesOf = (file) =>
  readFileSync(file, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

describe("named sessions", () => {
  test("keep their stored format: ID, place, name and link to the parent", async ({ box }) => {
    const pi = box.start(["--session-id", "parent-1"]);
    const { session } = (await pi.delegate(named("Hello"))).details.runs[0];
    const { sessionFile } = await pi.send("get_state");
    const hash = createHash("sha256")
      .update(`["pi-subagent/v1","parent-1","${box.cwd}","explore","api"]`)
      .digest("hex");
    const id = `subagent.${hash.slice(0, 32)}`;
    const file = join(dirname(sessionFile), "subagents", "parent-1", `${id}.jsonl`);
    expect(session).toEqual({ id, file, kept: true, cwd: box.cwd, created: true, context: "empty" });
    expect(entriesOf(file).slice(0, 2)).toMatchObject([
      { type: "session", id, cwd: box.cwd, parentSession: sessionFile },
      { type: "session_info", name: "subagent: explore · api" },
    ]);
  });

  test("continue after a restart, which `pi -c` makes in the parent and not the child", async ({ box }) => {
    const first = box.start();
    const late = gate("late");
    await first.tool("subagent", { background: true, calls: [named(box.model.script(late), { session: "other" })] });
    await first.delegate(named("Remember plum."));
    const { sessionId } = await first.send("get_state");
    await first.quit();

    const pi = box.start(["--continue"]);
    expect((await pi.send("get_state")).sessionId).toBe(sessionId);
    symlinkSync(box.cwd, join(box.root, "link"));
    const recall = box.model.script(({ users }) => users.join("|"));
    const { details } = await pi.delegate(
      named(recall, { cwd: "../link", initialContext: "parent" }),
      named(recall, { agent: "reviewer" }),
    );
    expect(details.runs.map(({ output, session }) => [output, session.created])).toEqual([
      [`Remember plum.|${recall}`, false],
      [recall, true],
    ]);
  });

  test("take one run at a time, in one process and across processes", async ({ box }) => {
    const pi = box.start();
    const holding = gate("first");
    await pi.tool("subagent", { background: true, calls: [named(box.model.script(holding))] });
    await holding.reached;
    for (const caller of [pi, box.start(["--continue"])]) {
      const { text } = await caller.delegate(named("x"), named("x", { session: "free" }));
      expect(text).toContain("1/2 succeeded\n\n[1: explore session=api] failed:\nThat session is busy");
    }
  });

  test("are taken over from a dead parent with no work by hand", async ({ box }) => {
    const dead = box.start();
    const holding = gate("never");
    const before = box.model.script(holding);
    dead.delegate(named(before)).catch(() => {});
    await holding.reached;
    dead.process.kill("SIGKILL");
    const pi = box.start(["--continue"]);
    const { details } = await pi.delegate(named(box.model.script(({ users }) => users[0])));
    expect(details.runs[0]).toMatchObject({ outcome: "completed", output: before });
    await pi.quit();
    expect(box.files(box.agentDir, /\.(lock|owner)$/)).toEqual([]);
  });

  test("never have two writers, and Pi lives, when a suspended parent loses its lock", async ({ box }) => {
    const sleeper = box.start();
    const holding = gate("from the suspended one");
    const pending = sleeper.delegate(named(box.model.script(holding)));
    await holding.reached;
    signal(sleeper.process.pid, "SIGSTOP");
    const taking = gate("from the new owner");
    const taken = box.start(["--continue"]).delegate(named(box.model.script(taking)));
    await taking.reached;
    holding.open();
    await until(() => box.children().length === 1);
    signal(sleeper.process.pid, "SIGCONT");
    expect((await pending).text).toContain("failed:\nAnother process took over this session");
    expect(box.files(box.agentDir, /jsonl\.lock$/)).toHaveLength(1);
    taking.open();
    const stored = readFileSync((await taken).details.runs[0].session.file, "utf8");
    expect(stored).toContain("from the new owner");
    expect(stored).not.toContain("from the suspended one");
  });
});
