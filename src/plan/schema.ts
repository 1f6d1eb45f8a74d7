// The JSON Schema of a typed result.

import { messageOf } from "../errors.ts";
import { isMap } from "../settings.ts";
import { oneLine } from "../text.ts";

const TYPES = ["object", "array", "string", "number", "integer", "boolean", "null"];
const MAX_LENGTH = 64 * 1024;
const HOLDS_SCHEMA = ["items", "additionalProperties", "not", "if", "then", "else", "contains", "propertyNames"];
const HOLDS_LIST = ["anyOf", "oneOf", "allOf", "prefixItems"];
const HOLDS_MAP = ["properties", "patternProperties", "$defs", "definitions"];
/** A schema needs one of these, or it is more likely an example of the answer, which would allow anything. */
const CONSTRAINS = ["type", "properties", "enum", "const", "$ref", ...HOLDS_LIST];

/** Throws when `written` is no JSON Schema that Pi could check an answer against. */
export function parseSchema(written: string | object): Record<string, unknown> {
  const text = typeof written === "string" ? written : JSON.stringify(written);
  try {
    if (text.length > MAX_LENGTH) throw new Error("it is over 64 KB");
    const schema: unknown = JSON.parse(text);
    if (!isMap(schema) || !CONSTRAINS.some((key) => key in schema)) throw new Error('it has no "type"');
    checkSchema(schema, "#", schema);
    return schema;
  } catch (error) {
    throw new Error(`"schema" is no valid JSON Schema: ${messageOf(error)}.`);
  }
}

function checkSchema(schema: unknown, path: string, root: object): void {
  if (typeof schema === "boolean") return;
  if (!isMap(schema)) throw new Error(`${path} is ${oneLine(JSON.stringify(schema), 50)}, where a schema belongs`);
  for (const [key, value] of Object.entries(schema)) {
    const expected = expectationOf(key, value, root);
    if (expected) throw new Error(`${path}/${key} must be ${expected}, not ${oneLine(JSON.stringify(value), 50)}`);
    const holdsSeveral =
      HOLDS_LIST.includes(key) || HOLDS_MAP.includes(key) || (key === "items" && Array.isArray(value));
    if (holdsSeveral)
      for (const [name, each] of Object.entries(value as object)) checkSchema(each, `${path}/${key}/${name}`, root);
    else if (HOLDS_SCHEMA.includes(key)) checkSchema(value, `${path}/${key}`, root);
    else if (key === "pattern") RegExp(String(value), "u");
  }
}

/** What the keyword's value should have been, if it is wrong. */
function expectationOf(key: string, value: unknown, root: object): string | false {
  if (key === "type")
    return ![value].flat().every((type) => TYPES.includes(type as string)) && `one of ${TYPES.join(", ")}`;
  if (key === "required")
    return !(Array.isArray(value) && value.every((name) => typeof name === "string")) && "a list of names";
  if (key === "enum" || HOLDS_LIST.includes(key)) return !(Array.isArray(value) && value.length > 0) && "a list";
  if (HOLDS_MAP.includes(key)) return !isMap(value) && "an object";
  if (/^(min|max)(imum|Length|Items|Properties)$/.test(key)) return typeof value !== "number" && "a number";
  if (key !== "$ref") return false;
  const [start, ...steps] = String(value).split("/");
  const target = steps.reduce<unknown>((node, step) => (node as Record<string, unknown> | undefined)?.[step], root);
  return (start !== "#" || target === undefined) && "a part of this schema";
}
