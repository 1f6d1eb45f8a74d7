// Reads `tools` and `excludeTools`, and narrows what an agent may use.

import { isMap } from "../settings.ts";
import { matchesAny } from "../tool-filter.ts";
import type { Agent } from "./agent.ts";
import { type Dialect, fold, PI_TOOLS } from "./dialects.ts";
import { type Field, FileError } from "./frontmatter.ts";
import { toolMeant } from "./restriction-typos.ts";
import { dialectsOfTool, READING_GIT, toolsFor } from "./tool-names.ts";
import { flag, list, refuse, selection, YES } from "./values.ts";

/** An agent while its file is being read. */
export interface Draft {
  agent: Agent;
  /** The other tools that the file's path and tool names point to. It grows as tool lists are read. */
  dialects: Set<Dialect>;
}

const NAME = /^((mcp|ext):|[.~@/]+(?=\w))?[\w*][\w*./-]*$/;
/** A list with one of these words is a sentence, in which a tool may be named in order to forbid it. */
const PROSE = /^(no|not|never|but|except|excluding|without|only|all|(disallow|exclude|den[yi])\w*tools)$/i;

/** Another tool's name for the first of these also covers the second. */
const ALSO_DENIED = new Map([
  ["bash", "powershell"],
  ["read", "git_read"],
]);

export function readTools(draft: Draft, field: Field, value: unknown): void {
  if (!isMap(value)) {
    if (YES.test(String(value))) refuse(field, value, 'either "*" or tool names');
    const entries = selection(field, value);
    if (entries) allow(draft, field, entries);
    return;
  }
  const on = Object.keys(value).filter((name) => flag(field, value[name]));
  const off = Object.keys(value).filter((name) => !on.includes(name));
  denyAsOpenCode(draft, field, off, on.map(fold).includes("write"));
  const isAllowlist = off.includes("*") || (off.length === 0 && !on.includes("*"));
  if (isAllowlist) allow(draft, field, on);
}

/** Limits the agent to these tools. A second allowlist can only take tools away. */
export function allow(draft: Draft, field: Field, entries: string[]): void {
  const { agent, dialects } = draft;
  const named = split(field, entries);
  if (named.some(({ name }) => name === "*")) refuse(field, entries.join(", "), 'either "*" or tool names');
  for (const dialect of named.flatMap(({ name }) => dialectsOfTool(name))) dialects.add(dialect);
  const callable: string[] = [];
  const tools = named.flatMap(({ name, part }) => {
    const meant = toolsFor(name, [...dialects]);
    if (meant.length === 0) omit(agent, [name]);
    if (part === undefined || meant.length === 0) return meant;
    if (meant.includes("bash") && READING_GIT.test(part)) return "git_read";
    if (!meant.includes("subagent") || part.includes("*")) refusePart(field, name, part);
    callable.push(...list(field, part));
    agent.subagents = callable;
    return meant;
  });
  agent.tools = [...new Set(tools)].filter((tool) => matchesAny(agent.tools ?? ["*"], tool));
}

/** Limits the agents that it may call. A second list can only take agents away. */
export function allowSubagents(agent: Agent, names: string[] | undefined): void {
  const earlier = agent.subagents?.map(fold);
  if (names) agent.subagents = names.filter((name) => earlier?.includes(fold(name)) ?? true);
}

export function deny({ agent, dialects }: Draft, field: Field, entries: string[]): void {
  // `write/edit` is two tools, and no MCP server's.
  const areTools = (names: string[]) => names.every((name) => PI_TOOLS.includes(fold(name)));
  const parted = entries.flatMap((entry) => (areTools(entry.split("/")) ? entry.split("/") : entry));
  for (const { name, part } of split(field, parted)) {
    if (part !== undefined) refusePart(field, name, part);
    const tools = toolsFor(name, [...dialects, ...dialectsOfTool(name)]);
    const meant = tools.includes(name) && toolMeant(name);
    if (meant) throw new FileError(field.line, `no tool "${name}" to exclude; did you mean "${meant}"?`);
    const isForeign = fold(field.key) !== "excludetools";
    const related = isForeign ? tools.flatMap((tool) => ALSO_DENIED.get(tool) ?? []) : [];
    // Pi's patterns mind case, and `Bash*` means bash.
    const lowered = tools.filter((tool) => tool.includes("*")).map((pattern) => pattern.toLowerCase());
    // An extension may have a tool of the very name that another tool uses for a built-in one.
    const literal = tools.length === 0 || /^[a-z_]+$/.test(name) ? [name] : [];
    agent.excludeTools = [...new Set([...agent.excludeTools, ...tools, ...related, ...lowered, ...literal])];
  }
}

/** In OpenCode's maps `edit` covers writing too, and an MCP tool is named `server_tool`. */
export function denyAsOpenCode(draft: Draft, field: Field, names: string[], mayWrite = false): void {
  const denied = names.filter((name) => name !== "*");
  for (const name of denied) if (!NAME.test(name)) refuse(field, name, "a map from tool names");
  const covers = (tool: string) => denied.some((name) => fold(name) === tool || matchesAny([name], tool));
  const writing = covers("edit") && !mayWrite ? ["write"] : [];
  deny(draft, field, [...denied, ...writing, ...(covers("task") ? ["subagent"] : [])]);
  const mcp = denied.filter((name) => /^(?!mcp__).*[_*-]/.test(name));
  draft.agent.excludeTools.push(...mcp.map((name) => `mcp__${name.replace(/[\W_]+/g, "*")}`));
}

/** Records tools that the file names and the agent does not get. */
export function omit(agent: Agent, names: string[]): void {
  if (names.length > 0) agent.omittedTools = [...new Set([...(agent.omittedTools ?? []), ...names])];
}

/** `Bash(git diff:*)` has the name `Bash` and the part `git diff:*`. `Bash(*)` is the whole tool. */
function split(field: Field, entries: string[]): { name: string; part?: string }[] {
  // Copilot's MCP servers may have spaces in their names. Anywhere else a space parts two names.
  const joined = entries.map((entry) => (/^[\w ]+\/[\w*]+$/.test(entry) ? entry.replaceAll(" ", "_") : entry));
  return (joined.join(" ").match(/(?:\([^()]*\)|[^\s;])+/g) ?? []).map((entry) => {
    const [, name = entry, part] = /^([^(]+)\((.*)\)$/.exec(entry) ?? [];
    if (!NAME.test(name) || PROSE.test(name)) refuse(field, entry, "tool names");
    return { name, part: /^\*+$/.test(part ?? "") ? undefined : part?.trim() };
  });
}

function refusePart(field: Field, name: string, part: string): never {
  const cause = `Pi cannot restrict part of a tool, as "${name}(${part})" asks`;
  throw new FileError(field.line, `${cause}; name the whole tool, or leave it out`);
}
