import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { AgentFiles, findAgent } from "../../src/agents/catalog.ts";
import { writeStarter } from "../../src/agents/starter.ts";
import { digest } from "../../src/digest.ts";
import { ROOT } from "../support/pi.ts";
import { test } from "../support/test.ts";

const file = (description, more = "") => `---\ndescription: ${description}\n${more}\n---\n`;

describe("the catalog", () => {
  const reader = (box) => {
    const files = new AgentFiles();
    return ({ agents = {}, ...where } = {}) =>
      files.read({
        cwd: box.cwd,
        agentDir: box.agentDir,
        settings: { agentDirs: [], disabledAgents: [], agents },
        projectTrusted: () => true,
        ...where,
      });
  };
  const sources = ({ entries }) => Object.fromEntries(entries.map(({ name, source }) => [name, source]));

  test("packages ship agents, and a project's packages need its trust", ({ box }) => {
    const ship = (root, name) => {
      box.write(join(root, "package.json"), { pi: { subagents: { agents: ["./team"] } } });
      box.write(join(root, `team/${name}.md`), file("Shipped."));
    };
    const read = reader(box);
    expect(sources(read())).not.toHaveProperty("packer");
    ship(join(box.agentDir, "npm/node_modules/kit"), "packer");
    box.write(join(box.home, "broken/package.json"), "{");
    box.configure({}, { packages: [join(box.home, "broken"), { source: "npm:kit" }, "./gone"] });
    ship("vendor", "local");
    box.write(".pi/settings.json", { packages: ["../vendor"] });
    expect(sources(read())).toMatchObject({ packer: "package", local: "package" });

    const untrusted = read({ projectTrusted: () => false });
    expect(findAgent(untrusted, "packer").description).toBe("Shipped.");
    expect(() => findAgent(untrusted, "local")).toThrow(
      /"local" is skipped because the project is not trusted.*\/trust/,
    );
    box.agent("packer");
    expect(sources(read()).packer).toBe("user");
  });

  test("project agents are found up to the repository's root, each folder with its own trust", ({ box }) => {
    const read = reader(box);
    box.write("../.pi/agents/outside.md", file("Outside."));
    for (const name of ["a", "b"]) box.write(`.pi/agents/${name}.md`, file("Root."));
    box.write("app/.pi/agents/a.md", file("Nearer."));
    const cwd = join(box.cwd, "app");
    expect(sources(read({ cwd }))).not.toHaveProperty("b");
    box.git("init", "-q");
    const catalog = read({ cwd });
    expect(["a", "b"].map((name) => findAgent(catalog, name).description)).toEqual(["Nearer.", "Root."]);
    expect(sources(catalog)).not.toHaveProperty("outside");
    expect(read({ cwd, projectTrusted: (folder) => folder === cwd }).diagnostics).toEqual([
      `The agents in ${box.cwd}/.pi/agents are skipped until you run /trust in ${box.cwd}.`,
    ]);
  });

  test("the setting replaces fields, and leaves the file's other restrictions", ({ box }) => {
    box.agent("careful", "permission:\n  bash: deny\nsteps: 3\nthinking: lots");
    box.agent("port.agent", "tools: [search]");
    const agents = {
      Explore: { model: ["a/b", "fast"], command: ["jail", "pi"] },
      careful: { maxTurns: 9, thinking: "low", excludeTools: ["write"] },
      port: { tools: "edit, lint" },
    };
    const read = reader(box);
    const catalog = read({ agents });
    expect(findAgent(catalog, "explore")).toMatchObject({
      model: ["a/b", "fast"],
      command: ["jail", "pi"],
      maxTurns: 50,
    });
    expect(findAgent(catalog, "careful")).toMatchObject({ maxTurns: 9, excludeTools: ["write", "bash", "powershell"] });
    expect([findAgent(catalog, "port").tools, findAgent(catalog, "port").optionalTools]).toEqual([
      ["edit", "lint"],
      undefined,
    ]);
    expect(findAgent(read(), "explore").model).toEqual(["fast"]);
    expect(read({ agents: { reviwer: {}, elsewhere: {} } }).diagnostics.join()).toMatch(
      /reviwer names no agent; did you mean "reviewer"\?$/,
    );
  });

  test.for([
    [{ tool: "read" }, 'unknown key "tool"; did you mean "tools"?'],
    [{ maxTurns: -1 }, '"maxTurns" must be a whole number above 0, not "-1"'],
    [{ command: "jail pi" }, '"command" must be a command as a list'],
    [{ name: "other" }, '"name" cannot be changed'],
    ["fast", "it must be a map of fields"],
    [null, "it must be a map of fields"],
  ])("the override %j makes its agent unusable", ([general, cause], { box }) => {
    const catalog = reader(box)({ agents: { general } });
    expect(() => findAgent(catalog, "general")).toThrow(`is unusable: the setting subagent.agents.general: ${cause}`);
  });

  test("an agent that is switched off hides its name, until the setting switches it on", ({ box }) => {
    box.write(join(box.agentDir, "agents/general.md"), "---\nenabled: false\n---\n");
    box.agent("old", "disable: true");
    const read = reader(box);
    expect([Object.keys(sources(read())), read().diagnostics]).toEqual([["explore", "implementer", "reviewer"], []]);
    expect(() => findAgent(read(), "general", "user")).toThrow('Agent "general" is switched off.');
    const agents = { old: { enabled: true }, explore: { enabled: false } };
    expect(Object.keys(sources(read({ agents })))).toEqual(["implementer", "old", "reviewer"]);
  });

  test("a model can neither call nor learn of an agent that is the user's", ({ box }) => {
    box.agent("release", "userOnly: true");
    const catalog = reader(box)();
    expect(findAgent(catalog, "release", "user").name).toBe("release");
    expect(() => findAgent(catalog, "release")).toThrow("Only the user can start");
    expect(() => findAgent(catalog, "releas")).toThrow(/^(?!.*- release)Unknown agent/s);
  });

  test("ignored keys are listed once, and cause no notice", ({ box }) => {
    for (const name of ["a", "b"]) box.agent(name, "color: red\ntemperature: 0\nspawning: true");
    expect(reader(box)()).toMatchObject({ ignoredKeys: ["color", "temperature"], diagnostics: [] });
  });

  test("the built-in wins over a starter of any release, until the starter is edited", ({ box }) => {
    const read = reader(box);
    const starter = join(box.agentDir, "agents/explore.md");
    writeStarter(read(), box.agentDir);
    expect([box.read(starter).includes("sessionPreference: persistent"), sources(read()).explore]).toEqual([
      true,
      "built in",
    ]);
    const older = file("Older.");
    const marked = older.replace("\n", `\n# Starter ${digest([older], 8)}: as written.\n`);
    box.write(starter, marked.replaceAll("\n", "\r\n"));
    expect(sources(read()).explore).toBe("built in");
    box.write(starter, `${marked}Be brief.`);
    expect(findAgent(read(), "explore").body).toBe("Be brief.");
  });
});

describe("agent folders, in Pi", () => {
  const listed = (box) => /<subagents>\n(.*)\n<\/subagents>/s.exec(box.model.requests.at(-1).system)[1];

  test("a later source wins a name, and the list is sorted and stable", async ({ box }) => {
    box.configure({ agentDirs: ["~/.claude/agents", "/no/such/folder"], disabledAgents: ["implementer"] });
    for (const name of ["general", "b", "a"])
      box.write(join(box.home, `.claude/agents/deep/${name}.md`), file("Extra."));
    for (const name of ["b", "a"]) box.write(join(box.agentDir, `agents/${name}.md`), file("User."));
    box.write(".pi/agents/a.md", file("Project."));
    const pi = box.start(["--approve"]);
    await pi.prompt("Hello");
    await pi.prompt("Again");
    expect(listed(box)).toMatch(
      /^- a: Project\.\n- b: User\.\n- explore: .*\n- general: Extra\.\n- reviewer: .*\nTo write an agent, read .*agents\.md$/,
    );
    expect(box.model.requests[1].system).toBe(box.model.requests[0].system);
    expect([pi.notices, existsSync(join(box.agentDir, "agents/explore.md"))]).toEqual([[], false]);
  });

  test("a user with no agents gets a starter, which is never overwritten and never an error", async ({ box }) => {
    const pi = box.start();
    const starter = join(box.agentDir, "agents/explore.md");
    await pi.prompt("Hello");
    expect(box.read(starter).replace(/^# Starter.*\n/m, "")).toBe(box.read(join(ROOT, "agents/built-in/explore.md")));
    box.write(starter, file("Mine."));
    await pi.prompt("Again");
    expect(listed(box)).toContain("- explore: Mine.");
    rmSync(join(box.agentDir, "agents"), { recursive: true });
    box.write(join(box.agentDir, "agents"), "not a folder");
    await pi.prompt("Once more");
    expect([listed(box).includes("- explore: Finds"), pi.notices]).toEqual([true, []]);
  });

  test("bad files hide no others, are announced once per change, and never fall back to a built-in", async ({
    box,
  }) => {
    const dir = join(box.agentDir, "agents");
    box.write(join(dir, "mine.md"), file("Safer.", "name: general\ntool: read"));
    box.write(join(dir, "README.md"), "# My agents");
    box.write(join(dir, "binary.md"), Buffer.from(`\ufeff${file("Mine.", "name: explore")}`, "utf16le"));
    box.write(join(dir, "huge.md"), file("Huge.") + "x".repeat(1 << 20));
    for (const name of ["one/twin", "two/twin"]) box.write(join(dir, `${name}.md`), file(name));
    symlinkSync(box.write(join(box.home, "elsewhere.md"), file("Linked.")), join(dir, "café.md".normalize("NFD")));
    symlinkSync(dir, join(dir, "loop"));
    symlinkSync("self.md", join(dir, "self.md"));
    execFileSync("mkfifo", [join(dir, "pipe.md")]);

    const pi = box.start();
    const { text } = await pi.delegate({ agent: "general", prompt: "x" }, { agent: "café", prompt: "x" });
    expect(text).toContain(
      `failed:\nAgent "general" is unusable: ${dir}/mine.md:4: unknown key "tool"; did you mean "tools"?`,
    );
    expect(text).toContain("1/2 succeeded");
    expect(listed(box)).not.toContain("explore");
    expect(listed(box)).toContain("- twin: one/twin");
    expect(pi.notices).toEqual([
      expect.stringMatching(
        /^Subagents: .*binary.md:1: the file is not UTF-8 text\n.*mine.md:4.*\n3 more in \/subagents$/,
      ),
    ]);
    box.write(join(dir, "new.md"), "Just a prompt");
    await pi.prompt("Hello");
    await pi.prompt("Again");
    expect(pi.notices.slice(1)).toEqual([`Subagents: ${dir}/new.md:1: the file must start with a --- line`]);
    await pi.send("prompt", { message: "/subagents" });
    expect(pi.notices.at(-1)).toMatch(
      /✓ x .*Agents\n.*limit of 1 MB.*two\/twin.md: ignored.*reviewer +built in +read-only/s,
    );
  });

  test("2,000 agents work, and one more is refused by name of the limit", async ({ box }) => {
    mkdirSync(join(box.agentDir, "agents"));
    for (let n = 0; n < 2000; n++) box.write(join(box.agentDir, `agents/expert-${n}.md`), file(`Knows topic ${n}.`));
    const pi = box.start();
    expect((await pi.delegate({ agent: "exprt-1999", prompt: "x" })).text).toContain(
      "Nearest:\n- expert-1999: Knows topic 1999.",
    );
    box.agent("one-more");
    expect((await pi.delegate({ agent: "explore", prompt: "x" })).text).toContain(
      "more than 2000 files, which is the limit",
    );
  });
});

test("a package that Pi is given with -e ships its agents", async ({ box }) => {
  box.write("../kit/package.json", { pi: { extensions: ["./kit.ts"], subagents: { agents: ["./agents"] } } });
  box.write("../kit/kit.ts", "export default () => {};");
  box.write("../kit/agents/packer.md", file("Shipped."));
  expect((await box.start(["-e", "../kit"]).delegate({ agent: "packer", prompt: "x" })).text).toContain("completed:");
});
