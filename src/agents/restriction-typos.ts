// Mistakes that would quietly leave a child with more power than its author meant. Each makes the agent unusable.
import * as dialect from "./dialects.ts";
import { type Field, FileError } from "./frontmatter.ts";
import { typoFor } from "./nearest.ts";

const { fold, keyFor, restrictionLike, PI_TOOLS, TOOLS, YES, NO } = dialect;

/** `known` are the keys that the file sets properly. */
export function refuseLostRestrictions(fields: Field[], known: Set<dialect.Key>): void {
  const lost = (written: string) => [restrictionLike(written)].find((key) => key && !known.has(key));
  for (const [index, field] of fields.entries()) {
    if (!keyFor(field.key)) refuseUnknownKey(field);
    // A line break or a colon inside a key leaves halves that pass for other things.
    const above = fields[index - 1]?.lines.slice(1).at(-1) ?? "";
    const halves = [above + field.key, field.key + (/^\w+(?=:)/.exec(field.lines[0] ?? "")?.[0] ?? "")];
    const torn = halves.map((text) => text !== field.key && lost(text)).find(Boolean);
    if (torn) throw new FileError(field.line, `this line seems to be a broken "${torn}"`);
    if (/tools/i.test(keyFor(field.key) ?? "")) continue;

    for (const [at, text] of field.lines.entries()) {
      // Indented, without its colon, or run into the line before.
      const starts = at > 0 ? /^\W*(\w[\p{L}\w'"-]*)(.*)/u.exec(text) : undefined;
      const runsIn = /(tools)\s*[:=](.*)/i.exec(text);
      const isBuried = [starts, runsIn].some((match) => {
        const key = match && lost(match[1] ?? "");
        const isOwn = key && !/tools/i.test(key) && dialect.NESTING.has(fold(field.key));
        return (
          key && !isOwn && suits(key, [match[2], ...field.lines.slice(at + 1, at + 3)].map(wordsOf).find(Boolean) ?? [])
        );
      });
      if (!isBuried || text.trimStart().startsWith("#")) continue;
      throw new FileError(
        field.line + at,
        `a restriction seems to be part of "${field.key}"; give it a line of its own, or reword`,
      );
    }
  }
}

function refuseUnknownKey({ key, line, lines }: Field): void {
  const words = wordsOf(lines.join(" ")) ?? [];
  const namesTools = words.some((word) => TOOLS.has(fold(word))) && suits("tools", words);
  const meant =
    restrictionLike(key) ?? (namesTools && dialect.TOOL_LISTS.find(([pattern]) => pattern.test(fold(key)))?.[1]);
  if (meant) throw new FileError(line, `unknown key "${key}"; did you mean "${meant}"?`);
  if (NO.test(lines[0] ?? "") && toolLike(fold(key.split(" ").at(-1) ?? ""))) {
    throw new FileError(line, `"${key}" looks like an entry of "tools"; indent it under that`);
  }
  if (/^(<<|[{[?])/.test(key)) throw new FileError(line, 'write each field as a "key: value" line');
  if (dialect.UNENFORCEABLE.get(fold(key))?.test(lines.join("\n"))) {
    throw new FileError(line, `Pi cannot enforce "${key}"; restrict the agent with "tools" or "excludeTools"`);
  }
}

const wordsOf = (text = "") => text.slice(0, 500).match(/[\p{L}\d_]+|\[\s*\]/gu);

/** Whether these words are a value of `key`, and not prose that merely starts with that word. */
function suits(key: dialect.Key, words: string[]): boolean {
  const isTool = (word: string) => TOOLS.has(fold(word)) || !dialect.toolFor(word) || word.includes("_");
  const holds = (word: string) =>
    NO.test(word) ||
    (/tools/i.test(key) && (isTool(word) || YES.test(word))) ||
    /^(\d+|\[\s*\]|worktree|none)$/i.test(word);
  return words.length > 0 && words.every(holds);
}

/** The built-in tool that a name to be excluded is a typo for. Other unknown names may be an extension's. */
export function toolMeant(name: string): string | undefined {
  if (PI_TOOLS.includes(name) || /^lsp$|^[^*]*\*$/i.test(name)) return undefined;
  const word = fold(name);
  const isPart = (tool: string) => word.length < 4 && (tool.startsWith(word) || tool.endsWith(word));
  const isJoined = (tool: string) => word.endsWith(tool) && toolLike(word.slice(0, -tool.length));
  return toolLike(word) ?? PI_TOOLS.find((tool) => isPart(tool) || isJoined(tool));
}

const toolLike = (word: string) => TOOLS.get(typoFor(word, [...TOOLS.keys()]) ?? "");
