// What a key of the frontmatter means, in our spelling or another tool's. Keys are compared in `fold`ed form.

import { DESCRIBING, type Key, RESTRICTING } from "./agent.ts";
import { type Alias, DIALECTS, type Dialect, fold, type Rule } from "./dialects.ts";
import { typoFor } from "./nearest.ts";

type Meaning = Alias | Rule;

const MEANINGS = new Map<string, Meaning>([
  ...[...DESCRIBING, ...RESTRICTING].map((key) => [fold(key), { key }] as const),
  ["excludedtools", { key: "excludeTools" }],
  ["deniedtools", { key: "excludeTools" }],
  ...DIALECTS.flatMap(({ keys }) => Object.entries(keys).map(([key, meaning]) => [fold(key), meaning] as const)),
]);

const SPELLINGS = DIALECTS.flatMap((dialect) =>
  [...Object.keys(dialect.keys), ...(dialect.harmless?.split(/\s+/) ?? [])].map((key) => ({ key, dialect })),
);
const OWNERS = new Map(SPELLINGS.map(({ key, dialect }) => [fold(key), dialect]));

/** The keys whose near misses are refused. Too many real words are near one as short as `cli`. */
const GUARDED = [...MEANINGS].flatMap(([key, meaning]) => (restricts(meaning) && key.length > 3 ? key : []));

/** An unknown key that holds tool names, and what it was probably meant to be. */
export const TOOL_LISTS: [RegExp, Key][] = [
  [/disallow|block|den[yi]|forbid|ban|exclu|disab|without/, "excludeTools"],
  [/tool|allow|permit|only/, "tools"],
];

export function aliasFor(written: string): Alias | undefined {
  const meaning = MEANINGS.get(fold(written));
  return meaning && "key" in meaning ? meaning : undefined;
}

export function keyFor(written: string): Key | undefined {
  return aliasFor(written)?.key;
}

export function ruleFor(written: string): Rule | undefined {
  const meaning = MEANINGS.get(fold(written));
  return meaning && "when" in meaning ? meaning : undefined;
}

export function isKnownKey(written: string): boolean {
  return MEANINGS.has(fold(written));
}

/** Whether a key has a meaning here, or is one of another tool's harmless ones. */
export function isSpelledRight(written: string): boolean {
  return isKnownKey(written) || OWNERS.has(fold(written));
}

/** The other tool that a key belongs to. */
export function dialectOfKey(written: string): Dialect | undefined {
  return OWNERS.get(fold(written));
}

/** The restricting key that `written` is, or was meant to be: ours if we have one, else the other tool's. */
export function restrictionLike(written: string): string | undefined {
  const folded = fold(written);
  const spelling = isSpelledRight(written) ? folded : typoFor(folded, GUARDED);
  const meaning = MEANINGS.get(spelling ?? "");
  if (!meaning || !restricts(meaning)) return undefined;
  return "key" in meaning ? meaning.key : SPELLINGS.find(({ key }) => fold(key) === spelling)?.key;
}

function restricts(meaning: Meaning): boolean {
  return "when" in meaning || !DESCRIBING.some((key) => key === meaning.key);
}
