import { expect, test } from "vitest";
import { parseAgent } from "../../src/agents/parse.ts";
import { READING_GIT } from "../../src/agents/tool-names.ts";
import { GIT_COMMANDS } from "../../src/guest/git-arguments.ts";

const parse = (fields, file = "/a/x.md") => parseAgent(file, `---\ndescription: Helps.\n${fields}\n---\nBody.`);
const READING = ["read", "grep", "find", "ls", "git_read"];
const ALONE = { subagents: [], excludeTools: ["subagent"] };

test.for([
  // Claude Code
  ["tools: Read, Bash(git status), Bash(git show *), Bash(git blame:*)", { tools: ["read", "git_read"] }],
  ["tools: [Read(*), Agent(a, b), Task(c)]", { tools: ["read", "subagent"], subagents: ["a", "b", "c"] }],
  ["tools: Agent(a, b)\nsubagents: b, c", { tools: ["subagent"], subagents: ["b"] }],
  ["tools: WebFetch(domain:example.com), LSP", { tools: [], omittedTools: ["WebFetch", "LSP"] }],
  ["tools: read, mcp__db__query\ncolor: red", { tools: ["read", "mcp__db__query"], optionalTools: ["mcp__db__query"] }],
  ["disallowedTools: Bash", { excludeTools: ["bash", "powershell"] }],
  ["excludeTools: write/edit", { excludeTools: ["write", "edit"] }],
  ["worktree: true\nsandbox: false", { isolation: "worktree" }],
  // Copilot
  [
    "tools: ['codebase', 'search/changes', 'vscode/extensions']",
    { tools: ["read", "grep", "find", "git_read"], omittedTools: ["vscode/extensions"] },
  ],
  ["tools: ['edit/createFile', 'execute/runInTerminal', 'read/*']", { tools: ["write", "bash", "read"] }],
  ["tools: ['execute/getTerminalOutput']", { tools: [], omittedTools: ["execute/getTerminalOutput"] }],
  ["tools: [edit, search]", { tools: ["edit", "write", "grep", "find"] }],
  ["tools: edit\ndisable-model-invocation: true", { tools: ["edit"], userOnly: true }],
  [
    "tools: ['my-db/*', 'Bash Docs/find']",
    { tools: ["mcp__my_db__*", "mcp__Bash_Docs__find"], optionalTools: ["mcp__my_db__*", "mcp__Bash_Docs__find"] },
  ],
  ["agents: ['Researcher']\ninfer: false", { subagents: ["Researcher"], userOnly: true }],
  ["model: ['GPT-5 (copilot)', 'Auto (copilot)']\nagents: ['*']", { model: ["GPT-5 (copilot)", "inherit"] }],
  ["mcp-servers:\n  db:\n    tools: [run_query]", {}],
  // OpenCode
  ["permission: { task: allow, bash: { '*': allow } }", {}],
  [
    "permission:\n  edit: ask\n  webfetch: deny",
    { excludeTools: ["edit", "webfetch", "write"], omittedTools: ["edit"] },
  ],
  ["permission: deny", { tools: [] }],
  ["permission:\n  bash: allow\n  '*': deny\n  read: allow\n  edit: allow", { tools: ["read", "edit", "write"] }],
  ["permission:\n  task:\n    '*': deny\n    explore: allow\n  skill: deny", { subagents: ["explore"], skills: [] }],
  ["permission:\n  task: deny", ALONE],
  [
    "permission:\n  edit: deny\n  bash:\n    '*': deny\n    git log*: allow",
    { tools: [...READING, "edit", "write"], excludeTools: ["edit", "bash", "powershell", "write"] },
  ],
  ["tools:\n  docs_*: false", { excludeTools: ["docs_*", "mcp__docs*"] }],
  ["tools:\n  edit: false\n  write: true", { excludeTools: ["edit"] }],
  ["mode: primary\nmaxSteps: 4", { userOnly: true, maxTurns: 4 }],
  // Gemini CLI
  [
    "tools: [read_many_files, replace, run_shell_command(git diff)]\ntimeout_mins: 1.5",
    { tools: ["read", "edit", "git_read"], timeout: 90 },
  ],
  ["tools: [list_directory, mcp_db_*]", { tools: ["ls", "mcp__db__*"], optionalTools: ["mcp__db__*"] }],
  ["excludeTools: run_shell_command, exa_search", { excludeTools: ["bash", "run_shell_command", "exa_search"] }],
  // Cursor
  ["readonly: true", { tools: READING }],
  ["readonly: true\ntools: Read, Bash, Task", { tools: ["read"], omittedTools: ["bash", "subagent"] }],
  ["readonly: false\nis_background: true", {}],
  // Pi extensions
  [
    "tools: ext:web/search, ext:web/*, ext:shell",
    { tools: ["search"], optionalTools: ["search"], omittedTools: ["ext:web/*", "ext:shell"] },
  ],
  [
    "tools: read, contact_supervisor, mcp:db/get-row",
    { tools: ["read", "mcp__db__get_row"], optionalTools: ["mcp__db__get_row"], omittedTools: ["contact_supervisor"] },
  ],
  ["tools:\nextensions:\ninheritSkills: false\ntimeoutMs: 1500", { tools: [], extensions: [], skills: [], timeout: 2 }],
  ["inheritSkills: false\nskill: a\nsystemPromptMode: replace", { skills: ["a"], systemPrompt: "replace" }],
  ...["allowedAgents:", "allowed_subagents: none", "spawning: no", "maxSubagentDepth: 1"].map((each) => [each, ALONE]),
  ["isolated: true\nskills: a", { extensions: [], skills: [], contextFiles: false }],
  ["tools: ext:web/lookup, ext:notes", { tools: ["lookup"], optionalTools: ["lookup"], omittedTools: ["ext:notes"] }],
  ["max_turns: 0\nisolation: false\nthinking: false\nextensions: all\nrunner:\n  type: pi", { thinking: "off" }],
])("%j", ([fields, expected]) => {
  const { agent, error } = parse(fields);
  const plain = { name: "x", description: "Helps.", body: "Body.", file: "/a/x.md", excludeTools: [] };
  expect(agent ?? error).toEqual({ ...plain, ...expected });
});

test.for([
  ...["git branch:*", "git diff && rm x", "git difftool:*", "npm test"].map((part) => [`tools: Bash(${part})`, part]),
  ["tools: Edit(docs/**)", "Edit(docs/**)"],
  ["disallowedTools: Agent(general)", "Agent(general)"],
  ["permission:\n  bash:\n    rm *: deny", "bash: rm *"],
  ["permission:\n  bash:\n    '*': ask\n    npm *: allow", "bash: npm *"],
  ["permission:\n  edit:\n    '*': deny\n    docs/*: allow", "edit: docs/*"],
  ["permission:\n  task:\n    general: deny", "task: general"],
  ["permission:\n  external_directory: deny", "external_directory: deny"],
  ["permission:\n  edit: never", "never"],
  ["hooks:\n  PreToolUse: []", "PreToolUse"],
  ...["kind: remote", "launcher: jail", "machine: box", "cli: other", "toolBudget: 5", "exclude_extensions: web"].map(
    (field) => [field, field.split(": ")[1]],
  ),
  ["runner:\n  type: external-job", "external-job"],
  ["spawning: sometimes", "sometimes"],
])("%j is refused with its line and value", ([fields, value]) => {
  const { error } = parse(fields);
  expect([error?.startsWith("/a/x.md:3: "), error]).toEqual([true, expect.stringContaining(value)]);
});

test("a file's path shows which tool it was written for", () => {
  expect(parse("tools: edit, lint").agent).not.toHaveProperty("optionalTools");
  expect(parse("tools: edit, lint", "/h/.claude/agents/x.md").agent).toMatchObject({
    tools: ["edit", "lint"],
    optionalTools: ["lint"],
  });
  expect(parse("tools: edit", "/a/x.chatmode.md").agent).toMatchObject({ name: "x", tools: ["edit", "write"] });
});

test("only another tool's file may lack a description", () => {
  const bare = (field) => parseAgent("/a/x.md", `---\n${field}\n---\n# Finds hotels\nMore.`);
  expect(bare("readonly: true").agent.description).toBe("Finds hotels");
  expect(bare("tools: read").error).toContain('"description" is missing');
});

test("a permission for a git command becomes git_read if every use of that command only reads", () => {
  expect(GIT_COMMANDS.filter((command) => !READING_GIT.test(`git ${command}:*`))).toEqual(["branch", "tag"]);
});

test.for(["mode: read-only", "mode: plan", "sandbox: read-only", "sandbox: true"])("%s refuses the agent", (field) => {
  expect(parse(field).error).toContain("Pi cannot enforce");
});
