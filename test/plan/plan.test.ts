import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { delegate } from "../support/model.ts";
import { MARKER, probe } from "../support/probe.ts";
import { test } from "../support/test.ts";

describe("a child's configuration", () => {
  test("has the agent's body beside APPEND_SYSTEM.md, and an edit applies to the next call", async ({ box }) => {
    box.write(join(box.agentDir, "APPEND_SYSTEM.md"), "Always be kind.");
    box.agent("poet", "tools: read", "Write odes.");
    const pi = box.start();
    const first = await probe(box, pi, { agent: "poet", session: "s" });
    expect(first.system).toMatch(/Always be kind\..*Write odes\..*You are a subagent/s);
    box.agent("poet", "", "Write limericks.");
    const second = await probe(box, pi, { agent: "poet", session: "s" });
    expect(second.system).toContain("Write limericks.");
    expect(second.system).not.toContain("Write odes.");
    expect(second.tools.toSorted()).toEqual(["bash", "edit", "read", "subagent", "subagent_control", "write"]);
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
