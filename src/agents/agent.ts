import { basename } from "node:path";
import type { ModelThinkingLevel } from "@earendil-works/pi-ai";
import { messageOf } from "../errors.ts";
import { isMap, type Limits, RULES } from "../settings.ts";
import { oneLine } from "../text.ts";
import * as dialect from "./dialects.ts";
import { dataOf, type Field, FileError, proseOf, splitFile } from "./frontmatter.ts";
import { refuseLostRestrictions, toolMeant } from "./restriction-typos.ts";

export interface Agent extends Limits {
  name: string;
  description: string;
  body: string;
  file: string;
  model?: string;
  thinking?: ModelThinkingLevel;
  /** An allowlist. Absent means the parent's tools. */
  tools?: string[];
  excludeTools: string[];
  extensions?: string[];
  skills?: string[];
  isolation?: "worktree";
  sessionPreference?: "ephemeral" | "persistent" | "either";
  sessionHint?: string;
}

/** What a file holds: an agent, perhaps with notes, or the reason why its name cannot be used. */
export type Definition = { name: string; file: string; notes: string[] } & (
  | { agent: Agent; error?: undefined }
  | { agent?: undefined; error: string }
);

export const THINKING_LEVELS = ["off", "minimal", "low", "medium", "high", "xhigh", "max"] as const;

/** Never throws. Returns undefined for a README or the like. */
export function parseAgent(file: string, text: string): Definition | undefined {
  const agent: Agent = { name: stemOf(file), description: "", body: "", file, excludeTools: [] };
  const notes: string[] = [];
  try {
    const parts = splitFile(text);
    const telling = /^readme/i.test(agent.name) ? ["name"] : ["name", "description"];
    const isAgent = parts?.fields.some(({ key }) => telling.includes(dialect.keyFor(key) ?? ""));
    if (!isAgent && dialect.DOCUMENTS.test(agent.name)) return undefined;
    if (!parts) throw new FileError(1, "the file must start with a --- line");
    agent.body = parts.body;
    readFields(agent, parts.fields, (line, note) => notes.push(`${file}:${line}: ${note}`));
    if (!agent.description) throw new FileError(1, '"description" is missing');
    return { name: agent.name, file, agent, notes };
  } catch (error) {
    return unusable(file, text, messageOf(error), error instanceof FileError ? error.line : 1);
  }
}

/** The name that the author meant must fail, or calls would reach an agent of that name from another source. */
export function unusable(file: string, text: string, cause: string, line = 1): Definition {
  const name = /^[ \t]*["']?name["']?[ \t]*:[ \t]*["']?([^\r\n"'#]{1,100})/im.exec(text)?.[1];
  return {
    name: oneLine(name ?? "", 100) || stemOf(file),
    file,
    notes: [],
    error: `${file}:${line}: ${oneLine(cause, 300)}`,
  };
}

const stemOf = (file: string) => oneLine(basename(file).replace(/(\.agent)?\.md$/i, ""), 100);

type Note = (line: number, note: string) => void;

function readFields(agent: Agent, fields: Field[], note: Note): void {
  const known = new Map<dialect.Key, Field>();
  for (const field of fields) {
    const key = dialect.keyFor(field.key);
    if (key && known.has(key)) throw new FileError(field.line, `"${key}" is set twice`);
    if (key) known.set(key, field);
  }
  refuseLostRestrictions(fields, new Set(known.keys()));
  for (const [key, field] of known) readField(agent, key, field, note);

  const noTools = known.get("noTools");
  if (noTools && flag(noTools, dataOf(noTools) ?? "no")) agent.tools = [];
}

function readField(agent: Agent, key: dialect.Key, field: Field, note: Note): void {
  if (key === "description" || key === "sessionHint") {
    const text = proseOf(field).replaceAll("\\n", " ");
    agent[key] = oneLine(text, text.length);
    return;
  }
  const value = dataOf(field);
  if (value === null) return;
  switch (key) {
    case "name":
      agent.name = oneLine(word(field, value), 100) || agent.name;
      break;
    case "model":
      agent.model = word(field, value);
      break;
    case "thinking":
      if (!/^inherit$/i.test(String(value))) agent.thinking = choice(field, value, THINKING_LEVELS);
      break;
    case "isolation":
      if (choice(field, value, ["worktree", "none"]) === "worktree") agent.isolation = "worktree";
      break;
    case "sessionPreference":
      agent.sessionPreference = choice(field, value, ["ephemeral", "persistent", "either"]);
      break;
    case "extensions":
    case "skills":
      if (!dialect.YES.test(String(value))) agent[key] = list(field, value);
      break;
    case "tools":
      readTools(agent, field, value, note);
      break;
    case "excludeTools":
      exclude(agent, field, list(field, value));
      break;
    case "noTools":
      break;
    default: {
      const amount = Number(/^\$?(\d*\.?\d+)$/.exec(word(field, value))?.[1]);
      const [expected, holds] = RULES[key];
      agent[key] = holds(amount) ? amount : refuse(field, value, expected);
    }
  }
}

function readTools(agent: Agent, field: Field, value: unknown, note: Note): void {
  let names: string[];
  if (isMap(value)) {
    const off = Object.keys(value).filter((name) => !flag(field, value[name]));
    names = Object.keys(value).filter((name) => !off.includes(name));
    exclude(
      agent,
      field,
      off.filter((name) => name !== "*"),
    );
    if (off.length > 0 && !off.includes("*")) return;
  } else names = list(field, value);

  if (names.length === 1 && /^(\*|all|all tools|inherit)$/i.test(String(names[0]))) return;
  const written = toolNames(field, names);
  if (written.includes("*")) refuse(field, value, 'either "*" or tool names');
  const dropped = written.filter((name) => !dialect.toolFor(name));
  if (dropped.length > 0) note(field.line, `Pi has no ${dropped.join(", ")}; left out`);
  agent.tools = [...new Set(written.flatMap((name) => dialect.toolFor(name) ?? []))];
}

function exclude(agent: Agent, field: Field, names: string[]): void {
  for (const name of toolNames(field, names).map((written) => dialect.toolFor(written) ?? written)) {
    const meant = dialect.toolFor(name) && toolMeant(name);
    if (meant) throw new FileError(field.line, `no tool "${name}" to exclude; did you mean "${meant}"?`);
    // Pi's patterns mind case, and `Bash*` means bash.
    agent.excludeTools.push(...new Set([name, name.includes("*") ? name.toLowerCase() : name]));
  }
}

function toolNames(field: Field, entries: string[]): string[] {
  const partial = entries.find((entry) => entry.includes("("));
  if (partial) throw new FileError(field.line, `Pi cannot restrict part of a tool, as "${partial}" asks`);
  const names = entries.flatMap((entry) => entry.split(/[\s;]+/)).filter(Boolean);
  return names.map((name) => (/^[\w*][\w*./-]*$/.test(name) ? name : refuse(field, name, "tool names")));
}

function list(field: Field, value: unknown): string[] {
  if (typeof value === "string" && (dialect.NO.test(value) || /^none$/i.test(value))) return [];
  const entries = Array.isArray(value) ? value : [value];
  return entries.flatMap((entry) => word(field, entry).split(",")).flatMap((entry) => entry.trim() || []);
}

function word(field: Field, value: unknown): string {
  return typeof value === "string" ? value.trim() : refuse(field, value, "text");
}

function flag(field: Field, value: unknown): boolean {
  const text = word(field, value);
  return dialect.YES.test(text) || (dialect.NO.test(text) ? false : refuse(field, value, "true or false"));
}

function choice<const T extends string>(field: Field, value: unknown, options: readonly T[]): T {
  const text = word(field, value).toLowerCase();
  return options.find((option) => option === text) ?? refuse(field, value, `one of ${options.join(", ")}`);
}

function refuse(field: Field, value: unknown, expected: string): never {
  throw new FileError(field.line, `"${field.key}" must be ${expected}, not ${oneLine(JSON.stringify(value), 60)}`);
}
