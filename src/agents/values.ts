// The kinds of value that a field can have. Each reader throws a FileError for a value of another kind.
import { oneLine } from "../text.ts";
import type { Rule } from "./dialects.ts";
import { type Field, FileError } from "./frontmatter.ts";

export const YES = /^(true|yes|on)$/i;
export const NO = /^(false|no|off)$/i;
export const NONE = /^(false|no|off|none)$/i;

/** An entry ends at a comma that is not in brackets. */
const ENTRY = /(?:\([^()]*\)|\[[^[\]]*\]|[^,])+/g;

export function list(field: Field, value: unknown): string[] {
  if (value === null || (typeof value === "string" && NONE.test(value))) return [];
  const text = [value].flat().map((entry) => word(field, entry));
  return (text.join(",").match(ENTRY) ?? []).flatMap((entry) => entry.trim() || []);
}

/** A list, or undefined for a value that means "all of them". */
export function selection(field: Field, value: unknown): string[] | undefined {
  const names = list(field, value);
  return /^(\*|all|all tools|inherit|true|yes|on)$/i.test(names.join()) ? undefined : names;
}

export function word(field: Field, value: unknown): string {
  return typeof value === "string" ? value.trim() : refuse(field, value, "text");
}

export function flag(field: Field, value: unknown): boolean {
  const text = word(field, value);
  if (!YES.test(text) && !NO.test(text)) refuse(field, value, "true or false");
  return YES.test(text);
}

export function choice<const T extends string>(field: Field, value: unknown, options: readonly T[]): T {
  const text = word(field, value).toLowerCase();
  return options.find((option) => option === text) ?? refuse(field, value, `one of ${options.join(", ")}`);
}

/** Whether a value, as it is written, brings a rule into force. */
export function triggers({ when }: Rule, text: string): boolean {
  if (when instanceof RegExp) return when.test(text.replace(/(^|\s)#.*/g, "").trim());
  return (when ? YES : NO).test(/\w+/.exec(text)?.[0] ?? "");
}

export function refuse(field: Field, value: unknown, expected: string): never {
  throw new FileError(field.line, `"${field.key}" must be ${expected}, not ${oneLine(JSON.stringify(value), 60)}`);
}

export function refuseUnenforceable(field: Field, value: string): never {
  const advice = 'remove it, and restrict the agent with "tools" or "excludeTools"';
  throw new FileError(field.line, `Pi cannot enforce "${field.key}" (${oneLine(value, 60)}); ${advice}`);
}
