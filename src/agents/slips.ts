// Mistakes that would quietly leave a child with more power than its author meant. Each makes the agent unusable.
import {
  fold,
  type Key,
  keyFor,
  NO,
  PI_TOOLS,
  restrictionLike,
  restricts,
  TOOLS,
  UNENFORCEABLE,
  YES,
} from "./dialects.ts";
import { type Field, FileError } from "./frontmatter.ts";
import { slipFor } from "./nearest.ts";

/** `known` are the keys that the file sets properly. */
export function refuseLostRestrictions(fields: Field[], known: Set<Key>): void {
  const isLost = (key: Key | undefined) => key !== undefined && restricts(key) && !known.has(key);
  for (const [index, field] of fields.entries()) {
    const key = keyFor(field.key);
    if (!key) refuseUnknownKey(field);
    // A line break or a colon inside a key leaves halves that pass for other things.
    const above = fields[index - 1]?.lines.slice(1).at(-1) ?? "";
    const halves = [above + field.key, field.key + (/^\w+(?=:)/.exec(field.lines[0] ?? "")?.[0] ?? "")];
    const torn = halves.find((text) => text !== field.key && isLost(restrictionLike(text)));
    if (torn) throw new FileError(field.line, `this line seems to be a broken "${restrictionLike(torn)}"`);
    if (key && /tools/i.test(key)) continue;

    const buried = field.lines.findIndex((text, at) => at > 0 && isLost(keyFor(leadingKey(text))));
    const at = buried >= 0 || known.has("tools") ? buried : findToolList(field);
    if (at >= 0)
      throw new FileError(
        field.line + at,
        `a restriction seems to be part of "${field.key}"; give it a line of its own, or reword`,
      );
  }
}

function refuseUnknownKey({ key, line, lines }: Field): void {
  const meant = restrictionLike(key);
  if (meant) throw new FileError(line, `unknown key "${key}"; did you mean "${meant}"?`);
  if (NO.test(lines[0] ?? "") && toolLike(fold(key.split(" ").at(-1) ?? ""))) {
    throw new FileError(line, `"${key}" looks like an entry of "tools"; indent it under that`);
  }
  if (/^(<<|[{[?])/.test(key)) throw new FileError(line, 'write each field as a "key: value" line');
  if (UNENFORCEABLE.get(fold(key))?.test(lines.join("\n"))) {
    throw new FileError(line, `Pi cannot enforce "${key}"; restrict the agent with "tools" or "excludeTools"`);
  }
}

/** An indented `tools:`, or `tools` at the margin without its colon. */
function leadingKey(text: string): string {
  return (/^[\s-]*([a-z][\w-]*)\s*[:=]/.exec(text) ?? /^(\w[\w-]*)/.exec(text))?.[1] ?? "";
}

/** Where a field ends in something like "tools" and then nothing but tool names, or -1. */
function findToolList({ key, lines }: Field): number {
  const words = [key, ...lines].flatMap((text, index) =>
    (text.slice(-100).match(/[\p{L}\d_]+/gu) ?? []).map((word) => ({ word: word.toLowerCase(), line: index - 1 })),
  );
  const start = words.findLastIndex(({ word }) => !(TOOLS.has(fold(word)) || YES.test(word) || NO.test(word)));
  if (start < 0 || start === words.length - 1) return -1;
  const lead = words.slice(Math.max(0, start - 1), start + 2).map(({ word }) => word);
  const endings = [lead.join(""), lead.slice(0, -1).join("")].flatMap((text) =>
    [4, 5, 6].map((length) => text.slice(-length)),
  );
  return slipFor("tools", endings) ? Math.max(0, words[start]?.line ?? 0) : -1;
}

/** The built-in tool that a name to be excluded is a slip for. Other unknown names may be an extension's. */
export function toolMeant(name: string): string | undefined {
  if (PI_TOOLS.includes(name) || name === "lsp" || /^[^*]*\*$/.test(name)) return undefined;
  const word = fold(name);
  const isPart = (tool: string) => word.length < 4 && (tool.startsWith(word) || tool.endsWith(word));
  const isJoined = (tool: string) => word.endsWith(tool) && toolLike(word.slice(0, -tool.length));
  return toolLike(word) ?? PI_TOOLS.find((tool) => isPart(tool) || isJoined(tool));
}

const toolLike = (word: string) => TOOLS.get(slipFor(word, [...TOOLS.keys()]) ?? "");
