// What other tools' agent files mean here: one table for each tool, taken from that tool's documentation.
import { READ_ONLY_TOOLS } from "../names.ts";
import type { Agent, Key } from "./agent.ts";

/** A key that stands for one of our fields. Its number is multiplied by `scale`. */
export interface Alias {
  key: Key;
  scale?: number;
}

/** A key that restricts when it has a certain value. A rule with no effect is one that Pi cannot enforce. */
export interface Rule {
  when: boolean | RegExp;
  sets?: Partial<Agent>;
  /** The same as `sets`, except that the file's own fields win. */
  defaults?: Partial<Agent>;
  /** Matches those of its values that Pi cannot enforce. */
  refuses?: RegExp;
}

export interface Dialect {
  /** Matches the paths of this tool's files. */
  path?: RegExp;
  keys: Record<string, Alias | Rule>;
  /** Keys that restrict nothing, but show which tool a file was written for. */
  harmless?: string;
  /** Pi's tools for each of this tool's. */
  tools?: Record<string, string>;
  /** Tools that Pi has nothing like. Names that a Pi extension might use, such as `web_fetch`, are not listed. */
  absent?: RegExp;
  /** Matches tool names that only this tool would write. */
  spelling?: RegExp;
  /** Captures the tool in a name that also says which group it is in. */
  grouped?: RegExp;
  /** Captures the server, and the tool if there is one, in the name of an MCP tool. */
  mcp?: RegExp;
  /** Whether a blank `tools` or `extensions` means none. */
  blankIsNone?: boolean;
}

export const fold = (word: string) => word.toLowerCase().replace(/[^\p{L}\d]/gu, "");

export const PI_TOOLS = [...READ_ONLY_TOOLS, ..."bash powershell edit write codemode tool_search subagent".split(" ")];

const ANY_VALUE = /\S/;
const NO_DELEGATING = { subagents: [] };

const CLAUDE_CODE: Dialect = {
  path: /[\\/]\.claude[\\/]/,
  keys: {
    "allowed-tools": { key: "tools" },
    disallowedTools: { key: "excludeTools" },
    effort: { key: "thinking" },
    disabled: { when: true, sets: { enabled: false } },
    permissionMode: { when: otherThan("|default|manual|acceptEdits|auto|dontAsk|bypassPermissions|inherit") },
    hooks: { when: /PreToolUse|PermissionRequest/i },
  },
  harmless: "color memory background mcpServers initialPrompt",
  tools: { Glob: "find", MultiEdit: "edit", Task: "subagent", Agent: "subagent" },
  absent: anyOf(`WebFetch WebSearch TodoWrite TodoRead NotebookRead NotebookEdit BashOutput KillBash KillShell
    SlashCommand Skill AskUserQuestion EnterPlanMode ExitPlanMode EnterWorktree ExitWorktree TaskCreate TaskGet TaskList
    TaskUpdate TaskOutput TaskStop TeamCreate TeamDelete SendMessage Monitor ListMcpResourcesTool ReadMcpResourceTool`),
  spelling: /^[A-Z]/,
};

const COPILOT: Dialect = {
  path: /\.(agent|chatmode)\.md$|[\\/]\.(github|copilot)[\\/]/i,
  keys: {
    agents: { key: "subagents" },
    "disable-model-invocation": { key: "userOnly" },
    infer: { when: false, sets: { userOnly: true } },
  },
  harmless: "argument-hint handoffs target user-invocable user-invokable",
  tools: {
    readFile: "read",
    search: "grep find",
    codebase: "read grep find",
    textSearch: "grep",
    usages: "grep",
    fileSearch: "find",
    listDirectory: "ls",
    changes: "git_read",
    edit: "edit write",
    editFiles: "edit write",
    createFile: "write",
    execute: "bash",
    shell: "bash",
    runCommands: "bash",
    runInTerminal: "bash",
    "custom-agent": "subagent",
    runSubagent: "subagent",
  },
  spelling: /^[^:]+\//,
  grouped: /^(?:read|search|edit|execute|agent|web|vscode|runCommands|runTasks)\/(.+)/,
  mcp: /^(?:[^:]*\/)?([^/:]+)\/([^/.]+)$/,
};

const OPENCODE: Dialect = {
  path: /[\\/]\.?opencode[\\/]agents?[\\/]/,
  keys: {
    permission: { key: "permission" },
    steps: { key: "maxTurns" },
    maxSteps: { key: "maxTurns" },
    disable: { when: true, sets: { enabled: false } },
    mode: { when: /primary|plan|read.?only/i, sets: { userOnly: true }, refuses: /plan|read.?only/i },
  },
  harmless: "temperature top_p hidden reasoningEffort",
  tools: { list: "ls" },
};

const GEMINI_CLI: Dialect = {
  path: /[\\/]\.gemini[\\/]/,
  keys: { timeout_mins: { key: "timeout", scale: 60 }, kind: { when: /remote/i }, agent_card_url: { when: ANY_VALUE } },
  tools: {
    read_file: "read",
    read_many_files: "read",
    grep_search: "grep",
    search_file_content: "grep",
    list_directory: "ls",
    replace: "edit",
    write_file: "write",
    run_shell_command: "bash",
  },
  spelling: /^mcp_(?!_).*[*-]|^google_web_search$/,
  mcp: /^mcp_([^_]+)(?:_(.+))?$/,
};

const CURSOR: Dialect = {
  path: /[\\/]\.cursor[\\/]/,
  keys: { readonly: { key: "readOnly" } },
  harmless: "is_background",
};

const CODEX: Dialect = {
  keys: { sandbox_mode: { when: /read.?only/i }, sandbox: { when: otherThan("|false|no|off|none") } },
};

const PI_SUBAGENTS: Dialect = {
  keys: {
    allowedAgents: { key: "subagents" },
    permissions: { key: "permission" },
    skill: { key: "skills" },
    systemPromptMode: { key: "systemPrompt" },
    inheritProjectContext: { key: "contextFiles" },
    timeoutMs: { key: "timeout", scale: 1 / 1000 },
    inheritGlobalContext: { when: false, sets: { contextFiles: false } },
    inheritSkills: { when: false, defaults: { skills: [] } },
    allowNestedSubagents: { when: false, sets: NO_DELEGATING },
    maxSubagentDepth: { when: ANY_VALUE, sets: NO_DELEGATING },
    runner: { when: otherThan("(type: *)?pi") },
    worktree: { when: true, sets: { isolation: "worktree" } },
    launcher: { when: ANY_VALUE },
    machine: { when: ANY_VALUE },
    toolBudget: { when: ANY_VALUE },
    toolTimeoutMs: { when: ANY_VALUE },
  },
  harmless: `acceptance acceptanceRole advertise aliases async defaultContext defaultProgress defaultReads
    fallbackModels mutationTools output package skillPath subagentOnlyExtensions`,
  absent: anyOf("contact_supervisor watchdog_diff"),
  spelling: /^mcp:|^intercom$/,
  mcp: /^mcp:([^/]+)(?:\/(.+))?$/,
  blankIsNone: true,
};

const TINTINWEB_PI_SUBAGENTS: Dialect = {
  keys: {
    allowed_subagents: { key: "subagents" },
    prompt_mode: { when: /replace/i, sets: { systemPrompt: "replace", contextFiles: false } },
    isolated: { when: true, sets: { extensions: [], skills: [], contextFiles: false } },
    exclude_extensions: { when: /\w/ },
  },
  harmless: "display_name inherit_context run_in_background persist_session output_transcript session_dir",
  spelling: /^ext:/,
};

/** pi-interactive-subagents, and the Pi extensions that resemble it. */
const PI_INTERACTIVE_SUBAGENTS: Dialect = {
  keys: {
    "deny-tools": { key: "excludeTools" },
    "subagent-agents": { key: "subagents" },
    spawning: { when: false, sets: NO_DELEGATING },
    "no-context-files": { when: true, sets: { contextFiles: false } },
    cli: { when: otherThan("pi") },
    flags: { when: /--/ },
  },
  harmless: "auto-exit interactive session-mode",
};

export const DIALECTS = [
  CLAUDE_CODE,
  COPILOT,
  OPENCODE,
  GEMINI_CLI,
  CURSOR,
  CODEX,
  PI_SUBAGENTS,
  TINTINWEB_PI_SUBAGENTS,
  PI_INTERACTIVE_SUBAGENTS,
];

function otherThan(harmless: string): RegExp {
  return new RegExp(`^(?!\\W*(${harmless})\\W*$)`, "i");
}

function anyOf(names: string): RegExp {
  return new RegExp(`^(${names.split(/\s+/).join("|")})$`, "i");
}
