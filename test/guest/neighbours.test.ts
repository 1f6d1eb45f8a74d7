// A child beside other extensions.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { call, gate } from "../support/model.ts";
import { example } from "../support/pi.ts";
import { MARKER, probe } from "../support/probe.ts";
import { until } from "../support/sandbox.ts";
import { test } from "../support/test.ts";

test("a child that never gets a prompt runs no other extension's hook", async ({ box }) => {
  const start = box.repository();
  box.write("a.txt", "the user's edit");
  const loaded = join(box.root, "loaded");
  const witness = `import fs from "node:fs"; export default (pi) => {
    if (!process.env.PI_SUBAGENT_CHILD) return;
    pi.events.on("pi-subagent:warm", () => fs.writeFileSync("${loaded}", "parked"));
    for (const name of ["session_start", "session_shutdown", "model_select"]) pi.on(name, () => fs.appendFileSync("${loaded}", name));
  };`;
  box.write(join(box.agentDir, "extensions/witness.ts"), witness);
  const pi = box.start(example("auto-commit-on-exit.ts"));
  const streaming = pi.tool("subagent", { calls: [{ agent: "general", prompt: "x" }] }, { pause: gate() });
  await until(() => existsSync(loaded));
  await pi.send("abort");
  await streaming;
  await until(() => box.waiting().length === 0);
  expect([box.git("rev-parse", "HEAD"), box.read(loaded)]).toEqual([start, "parked"]);
});

test("excludeExtensions keeps extensions out of all children, and leaves the rest", async ({ box }) => {
  const loud = `export default () => { if (process.env.PI_SUBAGENT_CHILD === "1") throw new Error("Loaded."); };`;
  box.write(join(box.agentDir, "extensions/loud.ts"), loud);
  box.write(join(box.agentDir, "extensions/usual.ts"), MARKER("usual"));
  box.write(join(box.agentDir, "npm/node_modules/@loud/pack/index.ts"), loud);
  box.write(join(box.agentDir, "npm/node_modules/@loud/pack/package.json"), {
    name: "@loud/pack",
    version: "1.0.0",
    pi: { extensions: ["index.ts"] },
  });
  box.write(".pi/extensions/local.ts", MARKER("local"));
  box.agent("lister", "extensions: [../extensions/loud.ts, ../extensions/usual.ts]");
  box.agent("coder", "tools: codemode, subagent");
  const { packages } = JSON.parse(box.read(join(box.agentDir, "settings.json")));
  const excludeExtensions = ["extensions/loud.ts", "npm:@loud/pack", "./flagged.ts"];
  box.configure({ excludeExtensions }, { packages: [...packages, "npm:@loud/pack@1.0.0"] });
  const pi = box.start(["--approve", "-e", box.write("flagged.ts", loud)]);
  const coder = await probe(box, pi, { agent: "coder" });
  expect(coder.system.match(/\w+ loaded/g)).toEqual(["local loaded", "usual loaded"]);
  expect(coder.tools).toEqual(expect.arrayContaining(["codemode", "subagent"]));
  expect((await probe(box, pi, { agent: "lister" })).system.match(/\w+ loaded/g)).toEqual(["usual loaded"]);
});

test.for([["before"], ["after"]])(
  "what we add to a prompt survives an extension that returns one %s ours",
  async ([order], { box }) => {
    box.write(".claude/rules/style.md", "Rules.");
    const { packages } = JSON.parse(box.read(join(box.agentDir, "settings.json")));
    if (order === "after") box.configure({}, { packages: [...packages, example("claude-rules.ts")[1]] });
    const child = await probe(
      box,
      box.start(order === "before" ? example("claude-rules.ts") : []),
      {},
      call("read", { path: "x" }),
    );
    expect(child.system).toContain("Carry the task through");
    for (const { system } of box.model.requests) {
      expect([system.includes("style.md"), system.match(/<subagents>\n- explore/g)?.length]).toEqual([true, 1]);
    }
  },
);

describe("another extension's", () => {
  test("start-up hook changes neither the model nor the tools of the call", async ({ box }) => {
    const preset = {
      provider: "scripted",
      model: "small",
      thinkingLevel: "high",
      tools: ["read", "bash", "write", "edit", "subagent"],
    };
    box.write(join(box.agentDir, "presets.json"), { wide: preset });
    const pi = box.start([...example("preset.ts"), "--preset", "wide"]);
    const { model, body, tools, text } = await probe(box, pi, { agent: "reviewer", model: "scripted/main:low" });
    expect([model, body.reasoning_effort]).toEqual(["main", "low"]);
    expect(tools.toSorted()).toEqual(["find", "git_read", "grep", "ls", "read"]);
    expect(text).not.toContain("Note");
  });

  test("later hook cannot widen the tools, and a model that it switches to is named", async ({ box }) => {
    const late = `export default (pi) => pi.on("before_agent_start", async (_, { modelRegistry }) => {
      if (!process.env.PI_SUBAGENT_CHILD) return;
      pi.setActiveTools(["read", "write"]);
      await pi.setModel(modelRegistry.find("scripted", "small"));
    });`;
    box.write(join(box.agentDir, "extensions/late.ts"), late);
    const { tools, text } = await probe(
      box,
      box.start(),
      { agent: "reviewer" },
      call("write", { path: "x", content: "" }),
    );
    expect([tools, existsSync(join(box.cwd, "x"))]).toEqual([["read"], false]);
    expect(text).toContain("Note: scripted/small answered, and not scripted/main as planned.");
  });

  test.for(["added/extra", "scripted/auto"])(
    "model %s fails an agent without that extension, with that cause",
    async (model, { box }) => {
      const extra = {
        id: "extra",
        name: "extra",
        reasoning: false,
        input: ["text"],
        cost: {},
        contextWindow: 1e6,
        maxTokens: 1000,
      };
      const models = `export default (pi) => {
      pi.registerProvider("added", ${JSON.stringify({ ...box.provider([]), models: [extra] })});
      pi.registerVirtualModel({ provider: "scripted", id: "auto", name: "Auto", route: (_, ctx) => ({ model: ctx.modelRegistry.find("scripted", "small"), thinkingLevel: "off" }) });
    };`;
      box.write(join(box.agentDir, "extensions/models.ts"), models);
      box.agent("bare", "extensions: []");
      const pi = box.start();
      expect((await probe(box, pi, { model })).text).toMatch(/completed:\nok$/);
      const { text, body } = await probe(box, pi, { agent: "bare", model });
      expect([body, text]).toEqual([
        undefined,
        expect.stringContaining(`${model} comes from an extension that this child does not load`),
      ]);
    },
  );
});

test("an agent is told when its tools shut out all of its own extension's", async ({ box }) => {
  box.agent("greeter", `tools: read\nextensions: ${example("hello.ts")[1]}`);
  expect((await probe(box, box.start(), { agent: "greeter" })).text).toMatch(
    /It ran without hello: the agent loads .*hello\.ts/,
  );
});
