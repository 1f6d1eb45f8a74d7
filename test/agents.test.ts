import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { describe, expect } from "vitest";
import { parseAgent } from "../src/agents/agent.ts";
import { listAgents } from "../src/agents/listing.ts";
import { ROOT } from "./support/pi.ts";
import { SEEDED, test } from "./support/test.ts";

const parse = (frontmatter) => parseAgent("/a/helper.md", `---\n${frontmatter}\n---\nThe body.\n`);
const withFields = (fields) => parse(`description: Helps.\n${fields}`);
const shipped = (name) => readFileSync(join(ROOT, "agents", name), "utf8");

describe("agent files as people write them", () => {
  test.for([
    [
      "Plans trips. Use when: dates are known, or on issue #4.",
      "Plans trips. Use when: dates are known, or on issue #4.",
    ],
    ["Wrapped over\n  two lines: yes,\nand a third", "Wrapped over two lines: yes, and a third"],
    ['"Quoted: with \\"more\\""', 'Quoted: with "more"'],
    ["'It''s single'", "It's single"],
    ['"Starts quoted" and goes on', '"Starts quoted" and goes on'],
    [">-\n  Folded\n  block", "Folded block"],
    [
      "A build tools agent with deep\nskills in Python.\nTriggers: any tool list\nand more",
      "A build tools agent with deep skills in Python. Triggers: any tool list and more",
    ],
    ["|\n  Watches jobs.\n  timeout: it explains why", "Watches jobs. timeout: it explains why"],
    ["[beta] *new* {thing}", "[beta] *new* {thing}"],
    [
      "Books. <example>\nuser: 'Book it'\nWeather: fine\nmodel: says so\n</example>\ncolor: red",
      "Books. <example> user: 'Book it' Weather: fine model: says so </example>",
    ],
    ['Valid YAML\nuser: "hi"\nassistant: "yes"\nversion: 2', 'Valid YAML user: "hi" assistant: "yes"'],
  ])("the description %j is text", ([written, description]) => {
    expect(parse(`description: ${written}\ntools: Read`).agent).toMatchObject({
      name: "helper",
      description,
      tools: ["read"],
      body: "The body.",
    });
  });

  test.for([
    ["Allowed-Tools: Read, Glob, MultiEdit, Edit, LS, Task", { tools: ["read", "find", "edit", "ls", "subagent"] }],
    ["tools:\n- Read\n- mcp__Docs__search # why", { tools: ["read", "mcp__Docs__search"] }],
    ["tools:\n\t- Read\n\t- web_search", { tools: ["read", "web_search"] }],
    ["tools: [\n  “Read”,\n  'Grep',\n]", { tools: ["read", "grep"] }],
    [
      "tools: mcp__my-disk__put, mcp__my-docs\nexcludeTools: mcp__a-b__*",
      { tools: ["mcp__my_disk__put", "mcp__my_docs__*"], excludeTools: ["mcp__a_b__*"] },
    ],
    [
      "name: dev-tools-agent\nhooks:\n  PostToolUse:\n    - timeout: 30\nmetadata:\n  skills: none\ntype: agent",
      { name: "dev-tools-agent" },
    ],
    ["tools:Read Grep", { tools: ["read", "grep"] }],
    ["tools: WebFetch, TodoWrite", { tools: [] }],
    ["tools: []", { tools: [] }],
    ["tools: none", { tools: [] }],
    ["tools: {read: true}", { tools: ["read"] }],
    ["no_tools: Yes\ntools: read", { tools: [] }],
    [
      "tools:\n  bash: true\n  Write: False\ndisallowedTools: Edit, WebFetch",
      { excludeTools: ["write", "edit", "WebFetch"] },
    ],
    ...["*", '"*"', "", '""', "['*']", "All tools"].map((value) => [`tools: ${value}`, {}]),
    [
      "NAME: v1.10\nEffort: HIGH\nmax-turns: '7'\nMax_Cost: $0.50 # dollars",
      { name: "v1.10", thinking: "high", maxTurns: 7, maxCost: 0.5 },
    ],
    [
      "name: 1.10\nisolation: Worktree\nskills: a, b\nextensions: []",
      { name: "1.10", isolation: "worktree", skills: ["a", "b"], extensions: [] },
    ],
    ["color: blue\npermissionMode: acceptEdits\nmetadata:\n  tags: [a, b\n# tools: none", {}],
  ])("%j", ([fields, expected]) => {
    expect(withFields(fields).agent).toEqual({
      name: "helper",
      description: "Helps.",
      body: "The body.",
      file: "/a/helper.md",
      excludeTools: [],
      ...expected,
    });
  });

  test("tools with no counterpart are dropped with a diagnostic", () => {
    expect(withFields("tools: Read, WebSearch").notes).toEqual(["/a/helper.md:3: Pi has no WebSearch; left out"]);
  });

  test.for([
    ["tool: read", '3: unknown key "tool"; did you mean "tools"?'],
    ["color: red\ndisalowed_tools: bash", '4: unknown key "disalowed_tools"; did you mean "excludeTools"?'],
    ["tools: Read, Bash(git:*)", '3: Pi cannot restrict part of a tool, as "Bash(git:*)" asks'],
    ["excludeTools: wirte", '3: no tool "wirte" to exclude; did you mean "write"?'],
    ["tools: -write", '3: "tools" must be tool names, not "-write"'],
    ["tools: read\nallowed-tools: bash", '4: "tools" is set twice'],
    ["  tools: read", '3: a restriction seems to be part of "description"'],
    ["tools read, grep", '3: a restriction seems to be part of "description"'],
    ["tools:\nwrite: false", '4: "write" looks like an entry of "tools"'],
    ["model: fast tools: read", '3: a restriction seems to be part of "model"'],
    ["tools_allowed: Read", '3: unknown key "tools_allowed"; did you mean "tools"?'],
    ["tools: read, bash\nBlockedTools: [Bash]", '4: unknown key "BlockedTools"; did you mean "excludeTools"?'],
    ["  maxCost: 0.5", '3: a restriction seems to be part of "description"'],
    ["tools: [read", '3: "tools" is not valid YAML'],
    ["noTools: ture", '3: "noTools" must be true or false, not "ture"'],
    ["maxCost: 1,50", '3: "maxCost" must be US dollars above 0, not "1,50"'],
    ["timeout: 10m", '3: "timeout" must be whole seconds from 1 to 2147483, not "10m"'],
    ["thinking: lots", '3: "thinking" must be one of off, minimal'],
    ["permissionMode: plan", '3: Pi cannot enforce "permissionMode"'],
    ["permission:\n  edit: deny", '3: Pi cannot enforce "permission"'],
  ])("%j makes the agent unusable", ([fields, error]) => {
    expect(withFields(fields)).toMatchObject({
      name: "helper",
      error: expect.stringContaining(`/a/helper.md:${error}`),
    });
  });

  test("frontmatter is data", () => {
    expect(parseAgent("/a/x.md", "---js\n{ name: (globalThis.ran = 1) }\n---\n").error).toBe(
      "/a/x.md:1: the frontmatter is not YAML",
    );
    expect(globalThis.ran).toBeUndefined();
    const bomb = Array.from({ length: 30 }, (_, n) => `k${n + 1}: &k${n + 1} [${Array(9).fill(`*k${n}`)}]`).join("\n");
    expect(withFields(`k0: &k0 x\n${bomb}`).agent.name).toBe("helper");
    expect(withFields(`tools:\n  k0: &k0 x\n${bomb.replace(/^/gm, "  ")}`).error).toContain("YAML anchor");
  });

  const SAVED = {
    "CRLF and a BOM": (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`,
    "CR alone": (text) => text.replaceAll("\n", "\r"),
    "blank lines around": (text) => `\n \n${text}\n\n`,
    "spaces after the fences": (text) => text.replace(/^---$/gm, "--- \t"),
    "indented frontmatter": (text) => text.replace(/^---\n[\s\S]*?\n---/, (head) => head.replace(/^/gm, "  ")),
    "keys in capitals, then a tab": (text) => text.replace(/^(\w+): /gm, (_, key) => `${key.toUpperCase()} :\t`),
    "hard spaces": (text) => text.replace(/^(\w+): /gm, "$1:\u00a0"),
    "quoted values": (text) => text.replace(/^(\w+): (.*)/gm, '"$1": "$2"'),
    "curly quotes": (text) => text.replace(/^(\w+): (.*)/gm, "$1: “$2”"),
  };
  test.for(Object.keys(SAVED))("the shipped agents are the same with %s", (kind) => {
    for (const name of [
      "built-in/explore.md",
      "built-in/general.md",
      "built-in/implementer.md",
      "built-in/reviewer.md",
      "examples/oracle.md",
      "examples/synthesizer.md",
    ]) {
      const clean = parseAgent(name, shipped(name));
      expect(clean.error).toBeUndefined();
      expect(parseAgent(name, SAVED[kind](shipped(name)))).toEqual(clean);
    }
  });

  test("a mistake never widens a child's powers", async () => {
    const restrictions = [
      "tools: read, grep",
      "allowed-tools: [Read]",
      "tools:\n  - read",
      "noTools: true",
      "excludeTools: bash, write",
      "disallowedTools: [Bash, Write]",
      "tools:\n  bash: false\n  write: false",
    ];
    const around = [
      "description: Reads: carefully",
      "description: |\n  Reads.",
      "description: Reads. <example>\nuser: hi\n</example>",
      'description: "Reads"\ncolor: red',
      "description: Reads\nmodel: fast",
      "description: Reads\nname: x",
    ];
    const slips = [
      (text, at) => text.slice(0, at) + text.slice(at + 1),
      (text, at, key) => text.slice(0, at) + key + text.slice(at),
      (text, at, key) => text.slice(0, at) + key + text.slice(at + 1),
      (text, at) => text.slice(0, at) + text.charAt(at + 1) + text.charAt(at) + text.slice(at + 2),
    ];
    const key = fc.constantFrom(..."aeKs1 \t\n:;,.-_'\"[]{}*&!|>=é\u00a0\u200b");
    const mutated = fc.tuple(
      fc.constantFrom(...around),
      fc.constantFrom(...restrictions),
      fc.constantFrom(...slips),
      fc.nat(),
      key,
    );
    await fc.assert(
      fc.property(mutated, ([before, restriction, slip, place, typed]) => {
        const { agent } = parse(before + slip(`\n${restriction}`, place % (restriction.length + 1), typed));
        const matches = (names, tool) => names.some((name) => new RegExp(`^${name.replaceAll("*", ".*")}$`).test(tool));
        const may = (tool) =>
          agent !== undefined && matches(agent.tools ?? ["*"], tool) && !matches(agent.excludeTools, tool);
        expect(["bash", "write"].filter(may)).toEqual([]);
      }),
      { ...SEEDED, numRuns: 10_000 },
    );
  });

  test("the parser never throws: it gives an agent, or a file and a line", async () => {
    const pieces = [
      "---\n",
      "\n",
      "tools:",
      "description:",
      "name: ",
      " ",
      "- ",
      "[",
      "{",
      "*a",
      "&a ",
      '"',
      "<example>",
      "|",
      "!!",
      "__proto__: ",
    ];
    const text = fc.array(fc.oneof(fc.constantFrom(...pieces), fc.string({ unit: "binary" })), { maxLength: 40 });
    await fc.assert(
      fc.property(text, (parts) => {
        const { agent, error } = parseAgent("/a/x.md", `---\ndescription: d\n${parts.join("")}\n---\n`);
        expect(agent ? agent.name : error).toMatch(agent ? /./ : /^\/a\/x\.md:\d+: ./);
      }),
      { ...SEEDED, numRuns: 2000 },
    );
    for (const run of [" ", "[", "“ ", "\n", "a:", "\n-", '"', "\\"])
      expect(withFields(`tools: ${run.repeat(300_000)}x`).name).toBe("helper");
  });
});

describe("the agent list", () => {
  const many = (count, length) =>
    Array.from({ length: count }, (_, n) => ({ name: `agent-${n}`, description: "word ".repeat(length / 5).trim() }));

  test("is whole while it fits, then cut evenly, down to names", async () => {
    const advice = {
      name: "a",
      description: "Short.",
      isolation: "worktree",
      sessionPreference: "persistent",
      sessionHint: "One per bug",
    };
    expect(listAgents([advice])).toBe("- a: Short. (own git worktree) (session: persistent, One per bug)");
    const lines = listAgents([{ name: "a", description: "Short." }, ...many(10, 2000)]).split("\n");
    expect([lines[0], new Set(lines.slice(1).map((line) => line.length)).size]).toEqual(["- a: Short.", 1]);
    expect(listAgents(many(400, 2000))).toBe(
      many(400, 0)
        .map(({ name }) => name)
        .join(", "),
    );
    await fc.assert(
      fc.property(fc.nat(2000), fc.nat(400), (count, words) => listAgents(many(count, words * 5)).length <= 8000),
      { ...SEEDED, numRuns: 60 },
    );
  });
});

describe("agent folders, in Pi", () => {
  const listed = (box) => /<subagents>\n(.*)\n<\/subagents>/s.exec(box.model.requests.at(-1).system)[1];
  const file = (description, more = "") => `---\ndescription: ${description}\n${more}\n---\n`;

  test("a later source wins a name, and the list is sorted and stable", async ({ box }) => {
    box.configure({ agentDirs: ["~/.claude/agents", "/no/such/folder"], disabledAgents: ["implementer"] });
    for (const name of ["general", "b", "a"])
      box.write(join(box.home, `.claude/agents/deep/${name}.md`), file("Extra."));
    for (const name of ["b", "a"]) box.write(join(box.agentDir, `agents/${name}.md`), file("User."));
    box.write(".pi/agents/a.md", file("Project."));
    const pi = box.start(["--approve"]);
    await pi.prompt("Hello");
    await pi.prompt("Again");
    expect(listed(box)).toMatch(/^- a: Project\.\n- b: User\.\n- explore: .*\n- general: Extra\.\n- reviewer: .*$/);
    expect(box.model.requests[1].system).toBe(box.model.requests[0].system);
    expect([pi.notices, existsSync(join(box.agentDir, "agents/explore.md"))]).toEqual([[], false]);
  });

  test("a user with no agents gets a starter, which is never overwritten and never an error", async ({ box }) => {
    const pi = box.start();
    const starter = join(box.agentDir, "agents/explore.md");
    await pi.prompt("Hello");
    expect(box.read(starter)).toBe(shipped("built-in/explore.md"));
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
