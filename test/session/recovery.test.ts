import { existsSync, readdirSync, renameSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect } from "vitest";
import { hasEnded, isResult, results, start } from "../support/background.ts";
import { bash, gate } from "../support/model.ts";
import { until } from "../support/sandbox.ts";
import { test } from "../support/test.ts";

const recall = (box) => box.model.script(({ users }) => users[0]);

test("a second Pi leaves a run that is alive in the first alone", async ({ box }) => {
  const first = box.start();
  const child = gate("Found it.");
  await start(box, first, child);
  await child.reached;
  const second = box.start(["--continue"]);
  expect([await results(second), second.notices]).toEqual([[], [expect.stringContaining("running in another Pi")]]);
  await second.quit();
  const delivered = first.next(isResult);
  child.open();
  await delivered;
  expect(box.read((await first.send("get_state")).sessionFile)).not.toContain("Pi died");
});

describe("after /tree", () => {
  const GO = `export default (pi) => pi.registerCommand("go", { handler: async (text, ctx) => {
    const [id, summarize] = text.split(" ");
    await ctx.navigateTree(id, { summarize: Boolean(summarize) });
  } });`;

  async function setUp(box) {
    const pi = box.start(["-e", box.write("go.ts", GO)]);
    const leaf = async () => (await pi.send("get_entries")).leafId;
    await pi.prompt("Hello");
    const before = await leaf();
    const child = gate("Found it.");
    await start(box, pi, child);
    return { pi, child, before, after: await leaf(), go: (text) => pi.send("prompt", { message: `/go ${text}` }) };
  }

  test("a result waits for the branch that made the call, through a restart too", async ({ box }) => {
    const { pi, child, before, after, go } = await setUp(box);
    await go(before);
    child.open();
    await until(() => pi.notices.some((text) => text.includes("waits for the branch")));
    await pi.prompt("Something else");
    expect(await results(pi)).toEqual([]);
    await pi.quit();

    const again = box.start(["--continue", "-e", "go.ts"]);
    expect(await results(again)).toEqual([]);
    const delivered = again.next(isResult);
    await again.send("prompt", { message: `/go ${after}` });
    expect((await delivered).message.content).toContain("Found it.");
  });

  test("a result that ends during a summary that fails is delivered", async ({ box }) => {
    const { pi, child, before, go } = await setUp(box);
    const summary = gate({ status: 400, text: "No" });
    box.model.on("<conversation>", summary);
    const delivered = pi.next(isResult);
    const going = go(`${before} summarize`);
    await summary.reached;
    child.open();
    await pi.next(hasEnded);
    summary.open();
    await going;
    expect((await delivered).message.content).toContain("Found it.");
  });
});

test("handles, ids and worktrees go on after the project has moved", async ({ box }) => {
  box.repository({ "sub/a.txt": "a" });
  const first = box.start();
  const calls = [
    { agent: "general", session: "here", prompt: "Remember plum." },
    { agent: "general", session: "below", cwd: join(box.cwd, "sub"), prompt: "Remember pear." },
    { agent: "implementer", session: "work", prompt: box.model.script(bash("echo draft > made")) },
  ];
  const { details } = await first.delegate(...calls);
  const { sessionFile } = await first.send("get_state");
  await first.quit();
  const moved = join(box.root, "moved");
  renameSync(box.cwd, moved);

  // Pi's own way to go on in another folder is a prompt in its TUI, which this command stands for.
  const reopen = `export default (pi) => pi.registerCommand("open", { handler: (file, ctx) => ctx.switchSession(file, { cwdOverride: ctx.cwd }) });`;
  const pi = box.start(["-e", box.write(join(box.root, "open.ts"), reopen)], { cwd: moved });
  await pi.send("prompt", { message: `/open ${sessionFile}` });
  const reading = box.model.script(bash("cat made"), ({ last }) => last.trim());
  const again = await pi.delegate(
    { ...calls[0], prompt: recall(box) },
    { ...calls[1], cwd: "sub", prompt: recall(box) },
    { ...calls[2], prompt: reading },
  );
  expect(again.details.runs.map(({ output }) => output)).toEqual(["Remember plum.", "Remember pear.", "draft"]);
  await pi.tool("subagent_control", { action: "apply", id: again.details.runs[2].id });
  expect(box.read(join(moved, "made"))).toBe("draft\n");
  expect((await pi.control({ action: "message", id: details.runs[1].id, message: recall(box) })).output).toBe(
    "Remember pear.",
  );
});

test("a follow-up that could not start does not cost the id its conversation after a restart", async ({ box }) => {
  const file = box.agent("helper");
  const first = box.start();
  const [{ id }] = (await first.delegate({ agent: "helper", session: "s", prompt: "Remember plum." })).details.runs;
  rmSync(file);
  expect((await first.control({ action: "message", id, message: "x" })).outcome).toBe("failed");
  await first.quit();
  box.agent("helper");
  expect((await box.start(["--continue"]).control({ action: "message", id, message: recall(box) })).output).toBe(
    "Remember plum.",
  );
});

test("a deleted session's conversations go to the trash, and a renamed one's stay", async ({ box }) => {
  const makeSession = async () => {
    const pi = box.start();
    const [{ session }] = (await pi.delegate({ agent: "general", session: "s", prompt: "x" })).details.runs;
    const { sessionFile } = await pi.send("get_state");
    await pi.quit();
    return { sessionFile, child: session.file };
  };
  const [deleted, renamed] = [await makeSession(), await makeSession()];
  rmSync(deleted.sessionFile);
  renameSync(renamed.sessionFile, join(dirname(renamed.sessionFile), "my notes.jsonl"));
  await makeSession();
  expect([existsSync(deleted.child), existsSync(renamed.child)]).toEqual([false, true]);
  const inTrash = readdirSync(box.agentDir, { recursive: true }).filter((path) => /trash.*\.jsonl$/.test(path));
  expect(inTrash).toHaveLength(1);
});

test("an agent that the user starts as a session's first input is on record after a restart", async ({ box }) => {
  const first = box.start();
  const child = gate();
  await first.send("prompt", { message: `/subagents general ${box.model.script(child)}` });
  await child.reached;
  await first.quit();
  const second = box.start(["--continue"]);
  expect((await second.control({ action: "observe" })).runs).toMatchObject([{ agent: "general", outcome: "stopped" }]);
  expect(box.files(box.agentDir, /^sessions.*subagent\..*jsonl$/)).toHaveLength(1);
});

test("after a crash the model hears of a foreground call's runs, the finished ones too", async ({ box }) => {
  const first = box.start();
  const [slow, ended] = [gate(), first.next(hasEnded)];
  const long = "x".repeat(3000);
  first.delegate(...[long, slow].map((step) => ({ agent: "general", prompt: box.model.script(step) }))).catch(() => {});
  await Promise.all([slow.reached, ended]);
  first.process.kill("SIGKILL");
  await first.exited;
  const told = await results(box.start(["--continue"]));
  expect(told).toHaveLength(2);
  expect(told.join()).toMatch(/completed:\nx+…\nThat is only the start of its answer\./);
  expect(told.join()).toContain("stopped:\nStopped because Pi died");
});
