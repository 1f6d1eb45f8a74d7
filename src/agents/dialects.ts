// What other tools' agent files mean here. Keys are compared in `fold`ed form.
import { typoFor } from "./nearest.ts";

export const fold = (word: string) => word.toLowerCase().replace(/[^\p{L}\d]/gu, "");

const DESCRIBING = ["name", "description", "model", "thinking", "sessionPreference", "sessionHint"] as const;

/** Losing one of these would leave the child with more power than its author meant. */
const RESTRICTING = [
  "tools",
  "noTools",
  "excludeTools",
  "extensions",
  "skills",
  "inactivityTimeout",
  "timeout",
  "maxTurns",
  "maxCost",
  "isolation",
] as const;

export type Key = (typeof DESCRIBING)[number] | (typeof RESTRICTING)[number];

const KEYS = new Map<string, Key>([
  ...[...DESCRIBING, ...RESTRICTING].map((key) => [fold(key), key] as const),
  ["allowedtools", "tools"],
  ["disallowedtools", "excludeTools"],
  ["excludedtools", "excludeTools"],
  ["deniedtools", "excludeTools"],
  ["effort", "thinking"],
]);

const RESTRICTING_SPELLINGS = [...KEYS].filter(([, key]) => restricts(key)).map(([spelling]) => spelling);

/** Other tools' keys, and the values with which they restrict in a way that Pi cannot enforce. */
export const UNENFORCEABLE = new Map([
  ["permissionmode", /plan/i],
  ["permission", /deny|ask/i],
  ["permissions", /deny|ask/i],
  ["readonly", /true|yes/i],
  ["sandboxmode", /read.?only/i],
  ["hooks", /PreToolUse/i],
]);

/** An unknown key that holds tool names, and what it was probably meant to be. */
export const TOOL_LISTS: [RegExp, Key][] = [
  [/disallow|block|den[yi]|forbid|ban|exclu|disab|without/, "excludeTools"],
  [/tool|allow|permit|only/, "tools"],
];

/** Other tools' keys that hold maps, in which `timeout` and the like mean something else. */
export const NESTING = new Set(["hooks", "mcpservers", "metadata"]);

/** Words that start a line of an example dialogue, and so continue a description instead of ending it. */
export const PROSE_KEYS = new Set(["user", "assistant", "context", "example", "examples", "commentary", "note"]);

/** Files that collections keep among their agents. */
export const DOCUMENTS = /^(readme([._][\w-]+)?|changelog|contributing|license|code_of_conduct|claude|agents)$/i;

export const PI_TOOLS = "read bash powershell edit write grep find ls codemode tool_search subagent".split(" ");

export const TOOLS = new Map([
  ...PI_TOOLS.map((tool) => [fold(tool), tool] as const),
  ["glob", "find"],
  ["list", "ls"],
  ["multiedit", "edit"],
  ["task", "subagent"],
  ["agent", "subagent"],
]);

const NO_COUNTERPART = new Set(
  `webfetch websearch todowrite todoread notebookread notebookedit bashoutput killbash killshell slashcommand skill
   askuserquestion enterplanmode exitplanmode enterworktree exitworktree taskcreate taskget tasklist taskupdate
   taskoutput taskstop teamcreate teamdelete sendmessage lsp monitor listmcpresourcestool readmcpresourcetool`.split(
    /\s+/,
  ),
);

/** Claude Code's model families. Without credentials for one, a file that names it gets the parent's model. */
export const MODEL_FAMILIES = /^(sonnet|opus|haiku)$/i;

export const YES = /^(true|yes|on)$/i;
export const NO = /^(false|no|off)$/i;

export function keyFor(written: string): Key | undefined {
  return KEYS.get(fold(written));
}

export function restricts(key: Key): boolean {
  return (RESTRICTING as readonly string[]).includes(key);
}

/** The restricting key that `written` is, or was meant to be. */
export function restrictionLike(written: string): Key | undefined {
  const key = keyFor(written);
  if (key) return restricts(key) ? key : undefined;
  return KEYS.get(typoFor(fold(written), RESTRICTING_SPELLINGS) ?? "");
}

/** Pi's name for a tool, or undefined when Pi has nothing like it. Unknown names may be an extension's, and stay. */
export function toolFor(written: string): string | undefined {
  // Pi writes `_` for `-` in the names of MCP tools. In Claude Code a server's name alone stands for all its tools.
  const mcp = /^mcp__(.+)/i.exec(written)?.[1]?.replace(/[^\w*]/g, "_");
  if (mcp) return /__|\*/.test(mcp) ? `mcp__${mcp}` : `mcp__${mcp}__*`;
  // `web_search` and `lsp` are names that Pi extensions really use; `WebSearch` and `websearch` are not.
  if (NO_COUNTERPART.has(written.toLowerCase()) && written !== "lsp") return undefined;
  return (written.includes("*") ? undefined : TOOLS.get(fold(written))) ?? written;
}
