import { createRequire } from "node:module";
import { messageOf } from "../errors.ts";
import { logError } from "../log.ts";
import { fold } from "./dialects.ts";
import { isKnownKey, keyFor, restrictionLike, TOOL_LISTS } from "./keys.ts";

/** One top-level key with its text. Fields are read one by one, so a flaw in one cannot hide another. */
export interface Field {
  key: string;
  line: number;
  /** What follows the colon, then each further line as written. */
  lines: string[];
}

export class FileError extends Error {
  readonly line: number;
  constructor(line: number, cause: string) {
    super(cause);
    this.line = line;
  }
}

const KEY_LINE = /^["']?([^\s"'#:：=-][^"':：=]{0,40}?)["']?\s*[:：=](.*)$/s;
const MAX_YAML = 64 * 1024;

/** Words that start a line of an example dialogue, and so continue a description instead of ending it. */
const PROSE_KEYS = new Set(["user", "assistant", "context", "example", "examples", "commentary", "note"]);

/** Restricting keys, and near misses of them, that are also labels in an example dialogue. */
const PROSE_LABELS = /^(Agents?|Subagent|Steps?( \d+)?|Mode|Kind|Skill|Code|Machine|Runner|Flags)$/;

/** Splits a file into fields and body. Returns undefined when it has no frontmatter. */
export function splitFile(text: string): { fields: Field[]; body: string } | undefined {
  const lines = text.split(/\r\n?|\n/);
  const open = lines.findIndex((line) => line.trim() !== "");
  const fence = /^-{3,}\s*(.*)$/.exec(lines[open]?.trim() ?? "");
  if (!fence) return undefined;
  if (!/^(ya?ml)?$/i.test(fence[1] ?? "")) throw new FileError(open + 1, "the frontmatter is not YAML");

  const margin = lines.find((line, index) => index > open && line.trim() !== "")?.search(/\S/) ?? 0;
  const unindent = (line: string) => line.slice(Math.min(margin, Math.max(0, line.search(/\S/)))).trimEnd();
  const close = lines.findIndex((line, index) => index > open && /^(-{3,}|\.{3})$/.test(unindent(line)));
  if (close < 0) throw new FileError(open + 1, "the frontmatter has no closing ---");
  const body = lines.slice(close + 1).join("\n");
  return { fields: splitFields(lines.slice(open + 1, close).map(unindent), open + 2), body: body.trim() };
}

function splitFields(lines: string[], firstLine: number): Field[] {
  const fields: Field[] = [];
  const lastExampleEnd = lines.findLastIndex((line) => line.includes("</example>"));
  let inExample = false;
  for (const [index, text] of lines.entries()) {
    const line = firstLine + index;
    const field = fields.at(-1);
    const [, key, value = ""] = KEY_LINE.exec(text) ?? [];
    const inProse = field && /^(description|sessionHint)$/.test(keyFor(field.key) ?? "");
    if (key && !(inProse && continuesProse(key, field, inExample && index <= lastExampleEnd))) {
      fields.push({ key, line, lines: [value.trim()] });
    } else if (field && (inProse || /^($|[\s#\]}-])/.test(text))) field.lines.push(text);
    else if (!/^\s*(#|$)/.test(text)) throw new FileError(line, `expected "key: value", found "${text.slice(0, 40)}"`);
    const [opened, closed] = [text.lastIndexOf("<example>"), text.lastIndexOf("</example>")];
    if (opened !== closed) inExample = opened > closed;
  }
  return fields;
}

/** Whether a line that looks like a field is more of the description above it. A restriction never is. */
function continuesProse(key: string, prose: Field, inExample: boolean): boolean {
  if (inExample && PROSE_LABELS.test(key)) return true;
  const mayListTools = !inExample && !key.includes(" ") && TOOL_LISTS.some(([pattern]) => pattern.test(fold(key)));
  if (mayListTools || restrictionLike(key)) return false;
  const startsSentence = /^[A-Z]/.test(key) && /^[a-z]/.test(prose.key);
  const readsAsProse = PROSE_KEYS.has(fold(key)) || /[\s<]/.test(key) || startsSentence;
  return inExample || (readsAsProse && !isKnownKey(key));
}

/** A field as text. Only a value that is wholly quoted, or a block, is read as YAML: colons and `#` are just text. */
export function proseOf(field: Field): string {
  const text = field.lines.filter((line, index) => index === 0 || !line.startsWith("#")).join("\n");
  const block = /^[|>][\d+-]*(\s+#.*)?$/.test(field.lines[0] ?? "");
  if (block) return text.replace(/^.*/, "").trim();
  const simple = /^["“]([^"“”\\]*)["”]$/.exec(text.trim());
  if (simple || !/^\s*["']/.test(text)) return (simple?.[1] ?? text).trim();
  try {
    return String(dataOf(field));
  } catch (error) {
    logError("reading a description as YAML", error);
    return text.trim();
  }
}

/** A field as data: null, a string, or lists and maps of strings. */
export function dataOf(field: Field): unknown {
  // Word processors curl quotes and put in hard spaces; YAML forbids tabs as indentation.
  const source = field.lines
    .join("\n ")
    .replace(/[\t\u00a0]/g, " ")
    .replace(/(?<=^|[\s[,])[“‘]([^“”‘’\n]*)[”’](?=$|[\s\],])/g, '"$1"')
    .trimEnd();
  if (/^(|~|null)$/i.test(source)) return null;
  // Nearly every value is one plain line, which spares loading the YAML parser.
  const quoted = /^"([^"\\\n]+)"$/.exec(source)?.[1];
  if (quoted) return quoted;
  if (/^[\w$~/.][^\n#]*$|^\*$/.test(source)) return source;
  if (source.length > MAX_YAML) throw new FileError(field.line, `"${field.key}" is longer than 64 KB`);
  // An anchor or a tag swallows the word that it stands before.
  if (/(^|[\s[,])[&!]\w/.test(source))
    throw new FileError(field.line, `"${field.key}" has a YAML anchor or tag; write the plain value`);
  const yaml = createRequire(import.meta.url)("yaml") as typeof import("yaml");
  try {
    const options = { schema: "failsafe", maxAliasCount: 0, logLevel: "error", prettyErrors: false } as const;
    return yaml.parse(`value: ${source}`, options).value || null;
  } catch (error) {
    throw new FileError(field.line, `"${field.key}" is not valid YAML: ${messageOf(error)}`);
  }
}
