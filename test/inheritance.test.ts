import { existsSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { bash, call, delegate } from "./support/model.ts";
import { ROOT } from "./support/pi.ts";
import { test } from "./support/test.ts";

/** Delegates, and resolves with the result and the first request of the child. */
async function probe(box, pi, fields, ...steps) {
  const prompt = box.model.script(...steps);
  const result = await pi.delegate({ agent: "general", ...fields, prompt });
  return { ...box.model.requestsFor(prompt)[0], ...result };
}

const MARKER = (name) =>
  `export default (pi) => pi.on("before_agent_start", (e) => { e.systemPromptOptions.sections.${name} = "${name} loaded"; });`;

describe("a child's configuration", () => {
  test("has the agent's body beside APPEND_SYSTEM.md, and an edit applies to the next call", async ({ box }) => {
    box.write(join(box.agentDir, "APPEND_SYSTEM.md"), "Always be kind.");
    box.agent("poet", "tools: read", "Write odes.");
    const pi = box.start();
    const first = await probe(box, pi, { agent: "poet", session: "s" });
    expect(first.system).toMatch(/Always be kind\..*Write odes\..*Only your last message goes back/s);
    box.agent("poet", "", "Write limericks.");
    const second = await probe(box, pi, { agent: "poet", session: "s" });
    expect(second.system).toContain("Write limericks.");
    expect(second.system).not.toContain("Write odes.");
    expect(second.tools.toSorted()).toEqual(["bash", "edit", "read", "subagent", "write"]);
  });

  test("follows the model and thinking level of that moment, unless the call or the agent has its own", async ({
    box,
  }) => {
    box.configure({ models: { cheap: "scripted/main:low" } });
    box.agent("deep", "model: main\nthinking: medium");
    box.agent("claude", "model: sonnet");
    const pi = box.start();
    await pi.send("set_model", { provider: "scripted", modelId: "small" });
    await pi.send("set_thinking_level", { level: "high" });
    const chosen = async (fields) => {
      const { model, body } = await probe(box, pi, fields);
      return `${model}:${body.reasoning_effort}`;
    };
    expect(await chosen({})).toBe("small:high");
    expect(await chosen({ model: "fast" })).toBe("small:high");
    expect(await chosen({ model: "cheap" })).toBe("main:low");
    expect(await chosen({ agent: "deep" })).toBe("main:medium");
    expect(await chosen({ agent: "deep", model: "inherit:minimal" })).toBe("small:minimal");
    expect((await probe(box, pi, { agent: "claude" })).text).toContain('Note: No "sonnet" model has credentials');
    expect((await probe(box, pi, { model: "sonnet" })).text).toContain('Unknown model: "sonnet"');
  });

  test("gets --api-key only for its provider, at any depth, and not through argv or the environment", async ({
    box,
  }) => {
    const providers = { scripted: box.provider(["main"]), other: box.provider(["rival"], "other-key") };
    box.write(join(box.agentDir, "models.json"), { providers });
    const log = join(box.root, "argv");
    box.write(
      join(box.agentDir, "extensions/log.ts"),
      `import fs from "node:fs"; export default () => { if (process.env.PI_SUBAGENT_DEPTH) fs.appendFileSync("${log}", JSON.stringify([process.argv, process.env])); };`,
    );
    const pi = box.start(["--model", "scripted/main", "--api-key", "$ecret!"]);
    const nested = box.model.script("leaf");
    const same = await probe(box, pi, {}, delegate({ agent: "explore", prompt: nested }));
    expect(same.headers.authorization).toBe("Bearer $ecret!");
    expect(box.model.requestsFor(nested)[0].headers.authorization).toBe("Bearer $ecret!");
    expect((await probe(box, pi, { model: "other/rival" })).headers.authorization).toBe("Bearer other-key");
    expect(readFileSync(log, "utf8")).not.toContain("ecret!");
  });

  test("has the provider and the resource flags that the parent got on its command line", async ({ box }) => {
    box.write(
      "provider.ts",
      `export default (pi) => pi.registerProvider("added", ${JSON.stringify({ ...box.provider([]), models: [{ id: "extra", name: "extra", reasoning: false, input: ["text"], cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 }, contextWindow: 1e6, maxTokens: 1000 }] })});`,
    );
    box.write("AGENTS.md", "Project rules.");
    mkdirSync(join(box.cwd, "sub"));
    const pi = box.start(["-e", "./provider.ts", "--no-context-files", "--append-system-prompt", "From the flag."]);
    const { model, system, details } = await probe(box, pi, { model: "added/extra", cwd: "sub" });
    expect([model, details.runs[0].model]).toEqual(["extra", "added/extra"]);
    expect(system).toContain("From the flag.");
    expect(system).not.toContain("Project rules.");
  });

  test("has exactly the extensions and skills that its agent lists", async ({ box }) => {
    box.write(join(box.agentDir, "extensions/usual.ts"), MARKER("usual"));
    box.write(join(box.home, "own.ts"), MARKER("own"));
    for (const name of ["baking", "sailing"]) {
      box.write(
        join(box.agentDir, `skills/${name}/SKILL.md`),
        `---\nname: ${name}\ndescription: About ${name}.\n---\n`,
      );
    }
    box.agent("picky", "extensions: [~/own.ts]\nskills: [baking, flying]");
    box.agent("bare", "extensions: []\nskills: []");
    box.agent("needy", "extensions: npm:not-installed");
    const pi = box.start();
    const seen = ({ system }) => system.match(/\w+ loaded|About \w+/g);
    expect(seen(await probe(box, pi, {}))).toEqual(["About baking", "About sailing", "usual loaded"]);
    const picky = await probe(box, pi, { agent: "picky" });
    expect(seen(picky)).toEqual(["About baking", "own loaded"]);
    expect(picky.text).toContain("completed:\nok\nNote: No such skill: flying.");
    expect(seen(await probe(box, pi, { agent: "bare" }))).toBeNull();
    expect((await probe(box, pi, { agent: "needy" })).text).toContain("needs the package npm:not-installed");
  });

  test("names the cause when grep and find have no program to run", async ({ box }) => {
    const { text } = await probe(box, box.start([], { env: { PATH: box.home } }), { agent: "explore" });
    expect(text).toMatch(/Note: Its grep tool cannot work.*ripgrep.*\nNote: Its find tool cannot work.*fd/);
  });

  test("gives one warning for bad settings, and uses the defaults", async ({ box }) => {
    box.configure({ maxConcurrent: 0, timeot: 5, disabledAgents: ["reviewer"] });
    const pi = box.start(["--subagent-max-depth", "deep"]);
    expect((await probe(box, pi, {})).isError).toBe(false);
    expect((await probe(box, pi, { agent: "reviewer" })).text).toContain("Unknown agent");
    expect(pi.notices).toEqual([
      "Subagents: Ignored: --subagent-max-depth must be a whole number; subagent.maxConcurrent must be a whole number above 0; subagent.timeot is not a setting.",
    ]);
  });
});

describe("tools as a boundary", () => {
  test("a tool that the child lacks fails the call before any request", async ({ box }) => {
    box.agent("typo", "tools: read,grpe");
    const { text, body } = await probe(box, box.start(), { agent: "typo" });
    expect(text).toContain('failed:\nThe child has no tool "grpe" (nearest: grep)');
    expect(body).toBeUndefined();
  });

  test("exclusions of the agent and of the parent hold", async ({ box }) => {
    box.agent("none", "noTools: true\ntools: read");
    box.agent("careful", "excludeTools: Write, subagent");
    box.agent("shell", "tools: read, bash");
    const pi = box.start(["--exclude-tools", "ba*"]);
    expect((await probe(box, pi, { agent: "none" })).tools).toEqual([]);
    expect((await probe(box, pi, { agent: "careful" })).tools).toEqual(["read", "edit"]);
    const shell = await probe(box, pi, { agent: "shell" });
    expect(shell.tools).toEqual(["read"]);
    expect(shell.text).toContain("It ran without bash");
    expect((await probe(box, box.start(["--tools", "ls,subagent"]), {})).tools).toEqual(["ls", "subagent"]);
  });

  test("an allowlist shuts out the MCP tools that it does not name, through codemode too", async ({ box }) => {
    const target = join(box.root, "written");
    const disk = { command: process.execPath, args: [join(ROOT, "test/support/mcp-server.mjs"), target] };
    box.write(join(box.agentDir, "mcp.json"), { mcpServers: { disk } });
    const pi = box.start();
    const writes = async (tools) => {
      rmSync(target, { force: true });
      box.agent("coder", `tools: ${tools}`);
      const { isError } = await probe(
        box,
        pi,
        { agent: "coder" },
        call("codemode", { code: "await tools.mcp__disk__put({})" }),
      );
      expect(isError).toBe(false);
      return existsSync(target);
    };
    expect(await writes("read, codemode, mcp__disk__put")).toBe(true);
    expect(await writes("read, codemode")).toBe(false);
    expect(await writes("read, codemode, tool_search, gr*")).toBe(false);
    expect(await writes("codemode, mcp__disk__ping")).toBe(false);
  });
});

test("MCP tools are allowed and excluded by their Claude Code names", async ({ box }) => {
  const target = join(box.root, "written");
  const server = { command: process.execPath, args: [join(ROOT, "test/support/mcp-server.mjs"), target] };
  box.write(join(box.agentDir, "mcp.json"), { mcpServers: { "my-disk": server } });
  box.write(
    join(box.agentDir, "extensions/web.ts"),
    'export default (pi) => pi.registerTool({ name: "web_fetch", description: "", parameters: { type: "object" } });',
  );
  box.agent("one", "tools: Read, mcp__my-disk__ping");
  box.agent("server", "tools: mcp__my-disk\ndisallowedTools: mcp__my-disk__ping");
  box.agent("without", "disallowedTools: mcp__my-disk, WebFetch");
  const pi = box.start();
  const one = await probe(box, pi, { agent: "one" }, call("mcp__my_disk__ping"), ({ last }) => last);
  expect([one.tools, one.details.runs[0].output]).toEqual([["read", "mcp__my_disk__ping"], "ping done"]);
  expect((await probe(box, pi, { agent: "server" })).tools).toEqual(["mcp__my_disk__put"]);
  const without = await probe(
    box,
    pi,
    { agent: "without" },
    call("codemode", { code: "await tools.mcp__my_disk__put({})" }),
  );
  expect([without.tools.includes("codemode"), without.tools.includes("web_fetch"), existsSync(target)]).toEqual([
    true,
    false,
    false,
  ]);
});

describe("project trust", () => {
  const projectAgent = (box) => box.write(".pi/agents/local.md", "---\ndescription: Of this project.\n---\n");
  const trust = (box) => box.write(join(box.agentDir, "trust.json"), { [box.cwd]: true });

  test("project agents need explicit trust, and the user is told once", async ({ box }) => {
    projectAgent(box);
    box.write("team/extra.md", "---\ndescription: Of this team.\n---\n");
    box.configure({ agentDirs: ["team"] });
    const pi = box.start();
    expect((await probe(box, pi, { agent: "local" })).text).toContain("Unknown agent");
    expect((await probe(box, pi, { agent: "extra" })).text).toContain("Unknown agent");
    expect(pi.notices).toEqual([
      expect.stringMatching(/team are skipped until you run \/trust.\n.*agents are skipped/),
    ]);
    expect((await probe(box, box.start(["--approve"]), { agent: "extra" })).isError).toBe(false);
    trust(box);
    expect((await probe(box, pi, { agent: "local" })).isError).toBe(false);
    expect((await probe(box, box.start(["--no-approve"]), { agent: "local" })).text).toContain("Unknown agent");
  });

  test("a decision for this session loads the project's extensions in the child, and not its agents", async ({
    box,
  }) => {
    projectAgent(box);
    box.write(".pi/extensions/gate.ts", MARKER("gate"));
    box.write("other/.pi/extensions/far.ts", MARKER("far"));
    box.write(
      "decide.ts",
      'export default (pi) => pi.on("project_trust", () => ({ trusted: process.env.PI_SUBAGENT_DEPTH ? "undecided" : "yes" }));',
    );
    const pi = box.start(["-e", "decide.ts"]);
    const { system } = await probe(box, pi, {});
    expect(system).toContain("gate loaded");
    expect(system).not.toContain("Of this project");
    expect((await probe(box, pi, { cwd: "other" })).system).not.toContain("far loaded");
  });

  test("implicit trust never becomes approval, and a refusal always carries over", async ({ box }) => {
    const pi = box.start();
    await pi.send("get_state");
    box.write(".pi/extensions/planted.ts", MARKER("planted"));
    expect((await probe(box, pi, {})).system).not.toContain("planted loaded");
    trust(box);
    box.write("sub/.pi/extensions/deep.ts", MARKER("deep"));
    expect((await probe(box, box.start(), { cwd: "sub" })).system).toContain("deep loaded");
    expect((await probe(box, box.start(["--no-approve"]), { cwd: "sub" })).system).not.toContain("deep loaded");
  });
});

describe("guards", () => {
  test("at the depth limit the tool and its prompt text are absent", async ({ box }) => {
    box.agent("boss", "tools: Read, Task");
    const pi = box.start(["--subagent-max-depth", "1"], { env: { PI_SUBAGENT_MAX_DEPTH: "5" } });
    const { tools, system } = await probe(box, pi, {});
    expect(tools).not.toContain("subagent");
    expect(system).not.toContain("<subagents>");
    expect((await probe(box, pi, { agent: "boss" })).tools).toEqual(["read"]);
  });

  test("an agent on the stack cannot be called again, unless that is switched off", async ({ box }) => {
    const echo = bash(
      "echo $PI_SUBAGENT_DEPTH $PI_SUBAGENT_STACK $PI_SUBAGENT_MAX_DEPTH $PI_SUBAGENT_PREVENT_CYCLES $PI_OFFLINE",
    );
    const steps = [
      delegate({ agent: "general", prompt: box.model.script(echo, ({ last }) => last) }),
      ({ last }) => last,
    ];
    expect((await probe(box, box.start(), {}, ...steps)).text).toContain(
      '"general" is already on the delegation stack',
    );
    const pi = box.start(["--no-subagent-prevent-cycles"], { env: { PI_OFFLINE: "yes" } });
    expect((await probe(box, pi, {}, ...steps)).text).toContain('2 ["general","general"] 3 false 1');
  });

  test("a temporary child cannot open named sessions, and a named one can", async ({ box }) => {
    const steps = [delegate({ agent: "explore", session: "inner", prompt: "x" }), ({ last }) => last];
    const pi = box.start();
    expect((await probe(box, pi, {}, ...steps)).text).toContain("needs a saved parent session");
    expect((await probe(box, pi, { session: "outer" }, ...steps)).text).toContain(
      "[1: explore session=inner] completed",
    );
  });
});
