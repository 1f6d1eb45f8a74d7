import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { call, gate } from "./support/model.ts";
import { ROOT } from "./support/pi.ts";
import { until } from "./support/sandbox.ts";
import { test } from "./support/test.ts";

/** An extension outside the checkout that has this package among its dependencies. */
function dependent(box, source) {
  mkdirSync(join(box.root, "client/node_modules"), { recursive: true });
  symlinkSync(ROOT, join(box.root, "client/node_modules/pi-subagent"));
  return ["-e", box.write(join(box.root, "client/index.ts"), source)];
}

const EXAMPLE = readFileSync(join(ROOT, "docs/examples/second-opinion.ts"), "utf8");
const sh = (cwd, command, ...args) => execFileSync(command, args, { cwd, encoding: "utf8", stdio: "pipe" }).trim();
const said = (pi) => pi.events.filter(({ type }) => type === "message_end").at(-1).message.content;

describe("the library", () => {
  test.for([[[ROOT]], [[]]])(
    "runs the example, with the extension installed or not (%#)",
    async ([packages], { box }) => {
      box.configure({}, { packages });
      const pi = box.start(dependent(box, EXAMPLE));
      await pi.send("prompt", {
        message: `/second-opinion ${box.model.script(({ system }) => (/You review/.test(system) ? "No." : "Yes."))}`,
      });
      expect(said(pi)).toBe("explore: Yes.\n\nreviewer: No.");
      expect((await pi.send("get_session_stats")).cost).toBeCloseTo(0.02);
      await pi.quit();
      expect([pi.stderr, box.children(), box.temporary()]).toEqual(["", [], []]);
    },
  );

  test("returns typed answers, and refuses fields that a call cannot have", async ({ box }) => {
    const prompt = box.model.script(call("subagent_result", { n: 7 }));
    const source = `import { connect } from "pi-subagent";
      export default (pi) => pi.registerCommand("go", { handler: async (_, ctx) => {
        const { start } = await connect(pi, ctx);
        const schema = { type: "object", properties: { n: { type: "integer" } }, required: ["n"] };
        for (const more of [{ schema }, { items: ["a"] }, { background: true }]) {
          const answer = start({ agent: "general", prompt: "${prompt}", ...more }).then((run) => run.done);
          ctx.ui.notify(await answer.then(({ data }) => JSON.stringify(data), ({ message }) => message));
        }
      } });`;
    const pi = box.start(dependent(box, source));
    await pi.send("prompt", { message: "/go" });
    expect(pi.notices).toEqual([
      '{"n":7}',
      expect.stringContaining("call start for each item"),
      expect.stringContaining('Unknown field "background"'),
    ]);
  });

  test("lists agents, steers, stops and makes worktrees, in the pool of the tools", async ({ box }) => {
    box.repository();
    box.configure({ maxConcurrent: 1 });
    const holding = gate("held");
    const source = `import { writeFileSync } from "node:fs"; import { connect } from "pi-subagent";
      export default (pi) => pi.registerCommand("go", { handler: async (_, ctx) => {
        const subagents = await connect(pi, ctx);
        const [steered, stopped] = [await subagents.start({ agent: "explore", prompt: "a" }), await subagents.start({ agent: "explore", prompt: "b" })];
        const seen = new Set([steered.snapshot.status]);
        steered.subscribe(({ status }) => seen.add(status));
        steered.steer("${box.model.script("Steered.")}");
        const worktrees = await subagents.worktrees();
        const worktree = await worktrees.open(ctx.cwd, { name: "mine" });
        writeFileSync(worktree.cwd + "/b.txt", "b");
        const { outcome } = await stopped.stop();
        ctx.ui.notify("queued");
        const facts = [subagents.agents().entries.length, outcome, (await steered.done).output, [...seen], (await worktrees.close(worktree)).summary];
        pi.sendMessage({ customType: "facts", content: JSON.stringify(facts) }, { triggerTurn: false });
      } });`;
    const pi = box.start(dependent(box, source));
    await pi.tool("subagent", { background: true, calls: [{ agent: "explore", prompt: box.model.script(holding) }] });
    const facts = pi.next(({ message }) => message?.customType === "facts");
    pi.send("prompt", { message: "/go" }).catch(() => {});
    await holding.reached;
    await until(() => pi.notices.includes("queued"));
    expect(box.children()).toHaveLength(1);
    holding.open();
    expect(JSON.parse((await facts).message.content)).toEqual([
      4,
      "stopped",
      expect.stringMatching(/Steered\.$/),
      ["queued", "running", "idle"],
      expect.stringContaining("b.txt | 1 +"),
    ]);
  });
});

describe("an install outside the checkout", { timeout: 300_000 }, () => {
  /** Installs with the machine's npm settings, then runs with nothing but the sandbox. */
  async function installAndDelegate(box, source, env = {}) {
    box.configure({}, { packages: [] });
    const install = await box.run(["install", source], {
      env: { ...process.env, PI_CODING_AGENT_DIR: box.agentDir, PI_OFFLINE: "0", ...env },
    });
    expect(install.code, install.stderr).toBe(0);
    box.repository();
    const pi = box.start();
    const { text } = await pi.delegate({ agent: "implementer", session: "s", prompt: box.model.script("Installed.") });
    expect([text, pi.stderr, pi.notices]).toEqual([
      "1/1 succeeded\n\n[1: implementer session=s] completed:\nInstalled.",
      "",
      [],
    ]);
    expect((await pi.send("get_commands")).commands.map(({ name }) => name)).toEqual(
      expect.arrayContaining(["subagents", "skill:subagent-flow"]),
    );
  }

  test("from a tarball", async ({ box }) => {
    const tarball = sh(ROOT, "npm", "pack", "--silent", "--pack-destination", box.root);
    await installAndDelegate(box, `npm:pi-subagent@file:${join(box.root, tarball)}`);
  });

  test("from a git URL", async ({ box }) => {
    const origin = join(box.root, "origin/pi-subagent");
    for (const name of ["package.json", "package-lock.json", "src", "agents", "skills"])
      cpSync(join(ROOT, name), join(origin, name), { recursive: true });
    sh(origin, "git", "init", "-q");
    sh(origin, "git", "add", ".");
    sh(origin, "git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-qm", "Copy");
    // Pi takes only URLs with a host, so git is told that this one is the folder.
    const local = {
      GIT_CONFIG_COUNT: "1",
      GIT_CONFIG_KEY_0: `url.file://${box.root}/.insteadOf`,
      GIT_CONFIG_VALUE_0: "https://localhost/",
    };
    await installAndDelegate(box, "git:https://localhost/origin/pi-subagent", local);
  });
});

test("a strict package that installs the tarball compiles the example", { timeout: 300_000 }, ({ box }) => {
  const installed = join(box.cwd, "node_modules/pi-subagent");
  mkdirSync(installed, { recursive: true });
  const tarball = sh(ROOT, "npm", "pack", "--silent", "--pack-destination", box.root);
  sh(installed, "tar", "-xzf", join(box.root, tarball), "--strip-components=1");
  for (const scope of ["@earendil-works", "@types"])
    symlinkSync(join(ROOT, "node_modules", scope), join(box.cwd, "node_modules", scope));
  box.write("package.json", { type: "module" });
  box.write("example.ts", EXAMPLE);
  box.write("wrong.ts", EXAMPLE.replace("run.done", "run.finished"));
  const compilerOptions = { strict: true, module: "NodeNext", target: "ES2022", skipLibCheck: true, noEmit: true };
  box.write("tsconfig.json", { compilerOptions });
  const { stdout } = spawnSync(process.execPath, [join(ROOT, "node_modules/typescript/bin/tsc")], {
    cwd: box.cwd,
    encoding: "utf8",
  });
  expect(stdout).toContain("Property 'finished' does not exist on type 'Run'");
  expect(stdout.match(/^\S+(?=\(\d)/gm).filter((file) => file !== "wrong.ts")).toEqual([]);
});
