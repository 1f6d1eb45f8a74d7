// Mistakes that would quietly leave a child with more power than its author meant. Each makes the agent unusable.
import { fold, PI_TOOLS } from "./dialects.ts";
import { type Field, FileError } from "./frontmatter.ts";
import { isKnownKey, isSpelledRight, keyFor, restrictionLike, ruleFor, TOOL_LISTS } from "./keys.ts";
import { typoFor } from "./nearest.ts";
import { TOOLS, toolsFor } from "./tool-names.ts";
import { NO, NONE, triggers, YES } from "./values.ts";

/** Other tools' keys that hold maps, in which `timeout` and the like mean something else. */
const NESTING = new Set(["hooks", "mcpservers", "metadata", "handoffs"]);
/** Other tools' names for searching are too like those of extensions, such as `exa_search`, to have typos. */
const MISTYPED_TOOLS = [...TOOLS.keys()].filter((name) => name === "toolsearch" || !name.includes("search"));
const DENIAL = /(^|:)\W{0,9}(deny|ask)\W{0,9}$/i;

export function refuseLostRestrictions(fields: Field[]): void {
  for (const field of fields) if (!isKnownKey(field.key)) refuseUnknownKey(field);

  // Most files have only known or harmless keys with plain one-line values, where nothing can hide.
  if (fields.every(({ key, lines }) => lines.length === 1 && !/[:=]/.test(lines[0] ?? "") && isSpelledRight(key)))
    return;

  const present = new Set(fields.filter(({ key }) => isKnownKey(key)).map(({ key }) => restrictionLike(key)));
  const lines = fields.flatMap((field) =>
    field.lines.map((text, at) => ({ field, at, text: at === 0 ? `${field.key}:${text}` : text })),
  );
  for (const [index, { field, at, text }] of lines.entries()) {
    const below = lines.slice(index + 1, index + 3).map((line) => line.text);
    const isBuried = readingsOf(text, lines[index - 1]?.text ?? "", field, at).some((reading) => {
      const [, written = "", rest = ""] = /^\W*(\w[\p{L}\w'"-]*)(.*)/u.exec(reading) ?? [];
      const key = restrictionLike(written);
      if (!key || present.has(key) || belongsTo(field, key, text)) return false;
      return suits(key, wordsOf(rest) ? rest : `${rest}\n${below.find(wordsOf) ?? ""}`, written);
    });
    if (!isBuried) continue;
    const cause = `a restriction seems to be part of "${field.key}"; give it a line of its own, or reword`;
    throw new FileError(field.line + at, cause);
  }
}

/** The built-in tool that a name to be excluded is a typo for. Other unknown names may be an extension's. */
export function toolMeant(name: string): string | undefined {
  if (PI_TOOLS.includes(name) || /^lsp$|^[^*]*\*$/i.test(name)) return undefined;
  const word = fold(name);
  const isPart = (tool: string) => word.length < 4 && (tool.startsWith(word) || tool.endsWith(word));
  const isJoined = (tool: string) => word.endsWith(tool) && toolLike(word.slice(0, -tool.length));
  return toolLike(word) ?? PI_TOOLS.find((tool) => isPart(tool) || isJoined(tool));
}

function refuseUnknownKey({ key, line, lines }: Field): void {
  const text = lines.join(" ");
  const words = wordsOf(text) ?? [];
  const namesTools = words.some((word) => TOOLS.has(fold(word))) && suits("tools", text);
  const toolList = namesTools ? TOOL_LISTS.find(([pattern]) => pattern.test(fold(key)))?.[1] : undefined;
  const meant = [restrictionLike(key)].find((like) => like && couldRestrict(like, text)) ?? toolList;
  if (meant) throw new FileError(line, `unknown key "${key}"; did you mean "${meant}"?`);
  if (NO.test(lines[0] ?? "") && toolLike(fold(key.split(" ").at(-1) ?? ""))) {
    throw new FileError(line, `"${key}" looks like an entry of "tools"; indent it under that`);
  }
  if (lines.some((each) => DENIAL.test(each))) {
    throw new FileError(line, `"${key}" looks like an entry of "permission"; indent it under that`);
  }
  if (/^(<<|[{[?]|git )|[(,]/.test(key)) throw new FileError(line, 'write each field as a "key: value" line');
}

/** The fields that a line may have been meant as. `at` is its index in `field`. */
function readingsOf(text: string, above: string, field: Field, at: number): string[] {
  if (text.trimStart().startsWith("#")) return [];
  const afterBreakInKey = /^[\w-]+$/.test(above) ? [above + text] : [];
  if (/tools|permission/i.test(keyFor(field.key) ?? "")) return afterBreakInKey;
  const colonInKey = /^[\w-]+[:=]([\w-]+:|\w+ \w+$)/.test(text) ? [text.replace(/[:=]/, "")] : [];
  const indented = at > 0 ? [text] : [];
  // A line that has run into the one before it ends in a key and a value.
  const value = field.lines[at] ?? "";
  const tools = /tools\s*[:=].*/i.exec(value) ?? [];
  const tail = holdsMap(field) ? "" : (/[\w-]+:[^:]*$/.exec(value.slice(-200))?.[0] ?? "");
  const endings = [...tail.replace(/:.*/, "")].map((_, start) => tail.slice(start));
  const runIn = endings.filter((ending) => isKnownKey(ending.replace(/:.*/, "")));
  return [...afterBreakInKey, ...colonInKey, ...indented, ...tools, ...runIn];
}

function holdsMap({ key, lines }: Field): boolean {
  return lines[0] === "" && !keyFor(key);
}

/** Whether `key` may be an entry of another tool's map, where it does not restrict the agent. */
function belongsTo(field: Field, key: string, text: string): boolean {
  const isInServer = fold(field.key) === "mcpservers" && text.search(/\S/) > (field.lines[1] ?? text).search(/\S/);
  if (NESTING.has(fold(field.key))) return isInServer || !/tools/i.test(key);
  return holdsMap(field) && /^(en|dis)abled?$/.test(key);
}

/** Whether `text` would restrict the agent as the value of `key`. `subagent: true`, for one, would not. */
function couldRestrict(key: string, text: string): boolean {
  const rule = ruleFor(key);
  if (rule) return triggers(rule, text);
  return !(/^(subagents|enabled)$/.test(key) && YES.test(text.trim()));
}

/** Whether `text` is a value of `key`, and not prose that merely starts with that word. */
function suits(key: string, text: string, written = key): boolean {
  // `Bash(git diff:*)` and `web/fetch` are one name each.
  const withoutParts = text.slice(0, 500).replace(/\([^)]*\)?/g, "");
  const words = wordsOf(withoutParts.replaceAll("/", "_")) ?? [];
  const isEnglishWord = /^([A-Za-z][a-z]{0,8}|[A-Z]{1,9})$/.test(written);
  const rule = ruleFor(key);
  if (rule) {
    // "machine learning" is prose, and "machine: build" is not.
    const isOneWord = words.length === 1 && (typeof rule.when === "boolean" || /^["']?\s*:/.test(text));
    const opensMap = /^\W*\n\W+\w+:/.test(text);
    return (isOneWord || opensMap || !isEnglishWord) && triggers(rule, words.join(" "));
  }
  if (key === "permission") return DENIAL.test(text) && words.length <= 2;
  const isTool = (word: string) => TOOLS.has(fold(word)) || toolsFor(word).length === 0 || word.includes("_");
  const holds = (word: string) =>
    NONE.test(word) ||
    (/tools/i.test(key) && isTool(word)) ||
    (/tools|only/i.test(key) && YES.test(word)) ||
    /^(\d+|\[\s*\]|worktree|replace)$/i.test(word);
  return words.length > 0 && (words.every(holds) || (key === "subagents" && !isEnglishWord));
}

const wordsOf = (text = "") => text.slice(0, 500).match(/[\p{L}\d_]+|\[\s*\]/gu);

const toolLike = (word: string) => TOOLS.get(typoFor(word, MISTYPED_TOOLS) ?? "");
