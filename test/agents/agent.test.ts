import { readFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { describe, expect } from "vitest";
import { parseAgent } from "../../src/agents/parse.ts";
import { ROOT } from "../support/pi.ts";
import { SEEDED, test } from "../support/test.ts";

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
    [
      "tools:\n- Read\n- mcp__Docs__search # why",
      { tools: ["read", "mcp__Docs__search"], optionalTools: ["mcp__Docs__search"] },
    ],
    ["tools:\n\t- Read\n\t- web_search", { tools: ["read", "web_search"], optionalTools: ["web_search"] }],
    ["tools: [\n  “Read”,\n  'Grep',\n]", { tools: ["read", "grep"] }],
    [
      "tools: mcp__my-disk__put, mcp__my-docs\nexcludeTools: mcp__a-b__*",
      { tools: ["mcp__my_disk__put", "mcp__my_docs__*"], excludeTools: ["mcp__a_b__*"] },
    ],
    [
      "name: dev-tools-agent\nhooks:\n  PostToolUse:\n    - timeout: 30\nmetadata:\n  skills: none\ntype: agent",
      { name: "dev-tools-agent" },
    ],
    ["tools: read, web_search, git_read", { tools: ["read", "web_search", "git_read"] }],
    ["model: a/b:high, fast", { model: ["a/b:high", "fast"] }],
    ["model:\n  - a/b\n  - fast", { model: ["a/b", "fast"] }],
    ["subagents: explore, reviewer", { subagents: ["explore", "reviewer"] }],
    ["subagents: []", { subagents: [], excludeTools: ["subagent"] }],
    [
      "contextFiles: no\nsystemPrompt: Replace\nuserOnly: yes",
      { contextFiles: false, systemPrompt: "replace", userOnly: true },
    ],
    ["contextFiles: true\nsystemPrompt: append\nuserOnly: false\nenabled: true\nsubagents: all", {}],
    ["triggers:\n  - machine learning\nsetup:\n  test-runner: vitest\n  enabled: false\nsubagent: true", {}],
    ["tools:Read Grep", { tools: ["read", "grep"] }],
    ["tools: WebFetch, TodoWrite", { tools: [], omittedTools: ["WebFetch", "TodoWrite"] }],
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
    ["systemPrompt: mine", '3: "systemPrompt" must be one of append, replace'],
    ["tools: Read only, no Bash", '3: "tools" must be tool names, not "only"'],
    ["userOnly: ture", '3: "userOnly" must be true or false'],
    ["enable: false", '3: unknown key "enable"; did you mean "enabled"?'],
    ["  contextFiles: false", '3: a restriction seems to be part of "description"'],
    ["command: [sh]", '3: "command" is allowed only in the agents setting'],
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
