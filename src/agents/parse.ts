import { basename } from "node:path";
import { messageOf } from "../errors.ts";
import { oneLine } from "../text.ts";
import type { Agent } from "./agent.ts";
import { readFields, switchesOff } from "./fields.ts";
import { type Field, FileError, splitFile } from "./frontmatter.ts";
import { dialectOfKey, isKnownKey, keyFor } from "./keys.ts";
import { IN_SETTING, override } from "./overrides.ts";
import { toolsFor } from "./tool-names.ts";

/** What a file holds: an agent, perhaps with notes, or the reason why its name cannot be used. */
export type Definition = { name: string; file: string; notes: string[]; ignoredKeys: string[] } & (
  | { agent: Agent; error?: undefined }
  | { agent?: undefined; error: string }
);

/** Files that collections keep among their agents. */
const DOCUMENTS = /^(readme([._][\w-]+)?|changelog|contributing|license|code_of_conduct|claude|agents)$/i;
const COPILOT_SUFFIX = /\.(agent|chatmode)\.md$/i;

/** Never throws. Returns undefined for a README or the like. `setting` is the agent's entry in the `agents` setting. */
export function parseAgent(file: string, text: string, setting?: unknown): Definition | undefined {
  const agent: Agent = { name: stemOf(file), description: "", body: "", file, excludeTools: [] };
  try {
    const parts = splitFile(text);
    const telling = /^readme/i.test(agent.name) ? ["name"] : ["name", "description"];
    const isAgent = parts?.fields.some(({ key }) => telling.includes(keyFor(key) ?? ""));
    if (!isAgent && DOCUMENTS.test(agent.name)) return undefined;
    if (!parts) throw new FileError(1, "the file must start with a --- line");
    const { fields, command } = override(parts.fields, setting === undefined ? {} : setting);
    // A file that only switches an agent off needs no description, and its other fields cannot matter.
    if (fields.some(switchesOff)) {
      const name = intendedName(file, text);
      return { name, file, agent: { ...agent, name, enabled: false }, notes: [], ignoredKeys: [] };
    }
    Object.assign(agent, { body: parts.body, command });
    readFields(agent, fields);
    agent.description ||= standInDescription(agent, fields);
    const ignoredKeys = fields.map(({ key }) => key).filter((key) => !isKnownKey(key));
    return { name: agent.name, file, agent, notes: notesOn(agent, fields), ignoredKeys };
  } catch (error) {
    return unusable(file, text, messageOf(error), error instanceof FileError ? error.line : 1);
  }
}

/** The name that the author meant must fail, or calls would reach an agent of that name from another source. */
export function unusable(file: string, text: string, cause: string, line = 1): Definition {
  const name = intendedName(file, text);
  return { name, file, notes: [], ignoredKeys: [], error: `${placeOf(name, file, line)}: ${oneLine(cause, 300)}` };
}

/** Some other tools need no description. The first line of the body stands in for it. */
function standInDescription({ file, body, name }: Agent, fields: Field[]): string {
  const isForeign = COPILOT_SUFFIX.test(file) || fields.some(({ key }) => dialectOfKey(key));
  if (!isForeign) throw new FileError(1, '"description" is missing; add one that says when to call the agent');
  return oneLine(/\p{L}.*/u.exec(body)?.[0] ?? name);
}

function notesOn({ name, file, omittedTools = [] }: Agent, fields: Field[]): string[] {
  const line = fields.find(({ key }) => keyFor(key) === "tools")?.line ?? 1;
  const absent = omittedTools.filter((tool) => toolsFor(tool).length === 0);
  return absent.length > 0 ? [`${placeOf(name, file, line)}: Pi has no ${absent.join(", ")}; left out`] : [];
}

function placeOf(name: string, file: string, line: number): string {
  return line === IN_SETTING ? `the setting subagent.agents.${name}` : `${file}:${line}`;
}

/** The name in a file whose fields are not read. */
function intendedName(file: string, text: string): string {
  const frontmatter = text.split(/^---/m, 2).join("");
  const atMargin = /^["']?name["']?[ \t]*:[ \t]*["'“]?([^\r\n"'”#]{1,100})/im;
  const name = atMargin.exec(frontmatter) ?? atMargin.exec(frontmatter.replace(/^[ \t]+/gm, ""));
  return oneLine(name?.[1] ?? "", 100) || stemOf(file);
}

const stemOf = (file: string) => oneLine(basename(file).replace(/(\.agent|\.chatmode)?\.md$/i, ""), 100);
