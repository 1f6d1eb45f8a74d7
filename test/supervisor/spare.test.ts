import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, vi } from "vitest";
import { planSpare } from "../../src/plan/plan.ts";
import { running, test as testWithFake } from "../support/fake-launcher.ts";
import { bash, call, delegate } from "../support/model.ts";
import { ROOT } from "../support/pi.ts";
import { MARKER, probe } from "../support/probe.ts";
import { signal, until } from "../support/sandbox.ts";
import { test } from "../support/test.ts";

/** Each child leaves a file named after its process when it has parked, and adds its id to its prompt. */
const WITNESS = (dir) => `import fs from "node:fs"; export default (pi) => {
  pi.events.on("pi-subagent:warm", () => fs.writeFileSync("${dir}/" + process.pid, ""));
  pi.on("before_agent_start", (event) => { event.systemPromptOptions.sections.pid = "pid " + process.pid; });
};`;

async function startWithSpare(box) {
  box.write(join(box.agentDir, "extensions/witness.ts"), WITNESS(box.root));
  const pi = box.start();
  await pi.delegate({ agent: "general", session: "first", prompt: "Remember plum." });
  return pi;
}
const parkedSpare = (box) => until(() => box.waiting().find(({ pid }) => existsSync(join(box.root, String(pid))))?.pid);

describe("the spare child", () => {
  test("is there from the first delegation, and serves any agent, model, tools and conversation", async ({ box }) => {
    const idle = box.start();
    await idle.prompt("Hello");
    await idle.quit();
    const pi = await startWithSpare(box);
    const served = async (fields) => {
      const pid = await parkedSpare(box);
      const request = await probe(box, pi, fields);
      expect([request.system.includes(`pid ${pid}\n`), box.waiting().length <= 1]).toEqual([true, true]);
      return request;
    };
    const { model, tools } = await served({ agent: "reviewer", model: "small" });
    expect([model, tools.toSorted()]).toEqual(["small", ["find", "git_read", "grep", "ls", "read"]]);
    const continued = await served({ session: "first" });
    expect(continued.users).toEqual(["Remember plum.", continued.prompt]);
    expect(box.read(continued.details.runs[0].session.file)).toContain(continued.prompt);
    await parkedSpare(box);
    await pi.quit();
    expect([box.waiting(), box.temporary()]).toEqual([[], []]);
  });

  test("starts only the MCP servers that its agent may use", async ({ box }) => {
    const starts = join(box.root, "starts");
    const args = [
      "-c",
      `echo "$PI_SUBAGENT_STACK" >> ${starts}; exec "$@"`,
      "sh",
      process.execPath,
      join(ROOT, "test/support/mcp-server.mjs"),
    ];
    box.write(join(box.agentDir, "mcp.json"), {
      mcpServers: { disk: { command: "sh", args, env: { PI_SUBAGENT_STACK: "$PI_SUBAGENT_STACK" } } },
    });
    box.agent("pinger", "tools: mcp__disk__ping");
    const pi = await startWithSpare(box);
    await parkedSpare(box);
    await probe(box, pi, { agent: "reviewer" });
    await parkedSpare(box);
    expect((await probe(box, pi, { agent: "pinger" }, call("mcp__disk__ping"), ({ last }) => last)).text).toContain(
      "ping done",
    );
    expect([box.read(starts).includes("pinger"), box.read(starts).includes("reviewer")]).toEqual([true, false]);
  });

  test.for([
    ["a new extension", (box) => box.write(join(box.agentDir, "extensions/fresh.ts"), MARKER("fresh")), /fresh loaded/],
    ["a setting", (box) => box.configure({}, { extensions: [box.write("fresh.ts", MARKER("fresh"))] }), /fresh loaded/],
    ["an edited AGENTS.md", (box) => box.write("AGENTS.md", "New rules."), /New rules/],
    ["a deleted AGENTS.md", (box) => rmSync(join(box.cwd, "AGENTS.md")), /^(?!.*Old rules)/s],
    ["its death", (box) => signal(box.waiting()[0].pid, "SIGKILL"), /Old rules/],
  ])("is not used after %s", async ([, change, expected], { box }) => {
    box.write("AGENTS.md", "Old rules.");
    const pi = await startWithSpare(box);
    await parkedSpare(box);
    change(box);
    expect((await probe(box, pi, {})).system).toMatch(expected);
  });

  test("dies with its parent", async ({ box }) => {
    const pi = await startWithSpare(box);
    await parkedSpare(box);
    pi.process.kill("SIGKILL");
    await until(() => box.waiting().length + box.processes().length === 0);
  });

  test("is not kept by a child, or with headStart off", async ({ box }) => {
    const count = box.model.script(bash("sleep 1"), () =>
      String(box.waiting().filter(({ depth }) => depth > 1).length),
    );
    const pi = box.start();
    expect(
      (
        await probe(
          box,
          pi,
          {},
          delegate({ agent: "reviewer", prompt: "x" }),
          ({ last }) => delegate({ agent: "reviewer", prompt: last && count }),
          ({ last }) => last,
        )
      ).text,
    ).toMatch(/completed:\n0$/);
    await pi.quit();
    box.configure({ headStart: false });
    expect((await probe(box, box.start(), {}, bash("sleep 1"), () => String(box.waiting().length))).text).toMatch(
      /completed:\n0$/,
    );
  });
});

afterEach(() => vi.useRealTimers());
testWithFake("the spare gives way to a full pool, and goes after five idle minutes", async ({ fake }) => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  fake.settings.maxConcurrent = 1;
  fake.supervisor.keepSpare(await planSpare(fake.parent));
  await vi.advanceTimersByTimeAsync(1000);
  fake.settings.command = ["wrapper"];
  const { run, child } = await running(fake);
  await vi.advanceTimersByTimeAsync(10 * 60_000);
  expect(fake.children.map(({ hasEnded }) => hasEnded)).toEqual([true, false]);
  child.answer("Done.");
  await run.released;
  await vi.advanceTimersByTimeAsync(4.9 * 60_000);
  expect(fake.children[2]).toMatchObject({ isWarm: true, hasEnded: false });
  await vi.advanceTimersByTimeAsync(0.2 * 60_000);
  expect([fake.children[2].hasEnded, fake.children.length]).toEqual([true, 3]);
});
