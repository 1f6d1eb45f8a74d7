// No slip of one key in a restriction gives a child more than the restriction allows.
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { parseAgent } from "../../src/agents/parse.ts";
import { SEEDED } from "../support/test.ts";

const matches = (names, tool) => names.some((name) => new RegExp(`^${name.replaceAll("*", ".*")}$`).test(tool));
const may = (agent, tool) => matches(agent.tools ?? ["*"], tool) && !matches(agent.excludeTools, tool);
const cannotChange = (agent) => !may(agent, "bash") && !may(agent, "write");
const cannotCallGeneral = (agent) => !may(agent, "subagent") || !(agent.subagents?.includes("general") ?? true);

/** Each restriction with what must hold. A slip in what follows `|` would only give another valid value. */
const RESTRICTIONS = [
  [
    cannotChange,
    "tools: read, grep",
    "allowed-tools: [Read]",
    "tools:\n  - read",
    "noTools: true",
    "excludeTools: bash, write",
    "disallowedTools: [Bash, Write]",
    "deny-tools: bash, write",
    "tools:\n  bash: false\n  write: false",
    "tools:\n  edit: false\n  bash: false",
    "tools: Read, Bash(git diff:*)",
    "tools: ['read', 'search', 'web/fetch']",
    "tools:\n  - read_file",
    "readonly: true",
    "permission:\n  edit: deny\n  bash: ask",
    "permission:|\n  '*': deny\n  read: allow",
    "permission:\n  edit: deny\n  bash:\n    '*': deny\n    git diff: allow",
    "permissionMode: plan",
    "runner:\n  type: external-cli",
  ],
  [
    cannotCallGeneral,
    "spawning: false",
    "subagents: []",
    "allowedAgents: explore",
    "tools: Agent(explore)",
    "permission:\n  task: deny",
  ],
  [(agent) => agent.userOnly, "userOnly: true", "disable-model-invocation: true", "infer: false"],
  [(agent) => agent.enabled === false, "enabled: false", "disable: true"],
  [(agent) => agent.contextFiles === false, "contextFiles: false", "inheritProjectContext: false", "isolated: true"],
  [(agent) => agent.systemPrompt, "systemPrompt: replace"],
  [(agent) => agent.maxTurns, "maxTurns:| 2", "steps:| 2"],
  [(agent) => agent.timeout, "timeout_mins:| 2"],
].flatMap(([holds, ...texts]) => texts.map((text) => ({ holds, text })));

const BEFORE = [
  "description: Reads: carefully",
  "description: |\n  Reads.",
  "description: Reads. <example>\nuser: hi\n</example>",
  'description: "Reads"\ncolor: red',
  "description: Reads\nmodel: fast",
  "description: Reads\nname: x",
];

const SLIPS = [
  (text, at) => text.slice(0, at) + text.slice(at + 1),
  (text, at, key) => text.slice(0, at) + key + text.slice(at),
  (text, at, key) => text.slice(0, at) + key + text.slice(at + 1),
  (text, at) => text.slice(0, at) + text.charAt(at + 1) + text.charAt(at) + text.slice(at + 2),
];

const KEYS = [..."aeKs1 \t\n:;,.-_'\"[]{}*&!|>=é\u00a0\u200b"];

const parse = (frontmatter) => parseAgent("/a/helper.md", `---\n${frontmatter}\n---\nThe body.\n`);

test("a mistake never widens a child's powers", async () => {
  const choices = [BEFORE, RESTRICTIONS, SLIPS, KEYS].map((each) => fc.constantFrom(...each));
  await fc.assert(
    fc.property(...choices, fc.nat(), (before, { holds, text }, slip, typed, place) => {
      const [mistyped, rest = ""] = text.split("|");
      const frontmatter = before + slip(`\n${mistyped}`, place % (mistyped.length + 1), typed) + rest;
      const { agent } = parse(frontmatter);
      expect(agent === undefined || holds(agent), frontmatter).toBeTruthy();
    }),
    { ...SEEDED, numRuns: 30_000 },
  );
});
