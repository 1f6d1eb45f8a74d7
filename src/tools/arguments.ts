// Models send arguments in many shapes. What has one meaning is accepted, and what would be dropped is refused.
import { isMap } from "../settings.ts";

/** The part of JSON Schema that the tools' parameters use. */
export interface Shape {
  type?: string;
  properties?: Record<string, Shape>;
  required?: string[];
  items?: Shape;
}

/** These belong to a request, and models also write them inside each of its calls. */
const REQUEST_FLAGS = ["background", "chain"];

/** Returns the arguments as `shape` has them. Throws on a field that `shape` does not have. */
export function normalizeArguments(value: unknown, shape: Shape, where = ""): unknown {
  const parsed = shape.type === "array" || shape.type === "object" ? parseIfJson(value) : value;
  if (shape.type === "array" && shape.items) {
    const { items } = shape;
    if (Array.isArray(parsed))
      return parsed.map((each, index) => normalizeArguments(each, items, `${where}[${index}]`));
    return isMap(parsed) ? [normalizeArguments(parsed, items, where)] : parsed;
  }
  const { properties, required = [] } = shape;
  if (!properties || !isMap(parsed)) return parsed;

  const fields = Object.entries(properties.calls ? hoistFlags(parsed) : parsed).flatMap(([key, given]) => {
    const field = Object.hasOwn(properties, key) ? properties[key] : undefined;
    if (!field && (given === null || given === "")) return [];
    if (!field) {
      const known = Object.keys(properties).join(", ");
      throw new Error(
        `Unknown field ${JSON.stringify(key.slice(0, 50))}${where && ` in ${where}`}; the fields are ${known}.`,
      );
    }
    const place = where ? `${where}.${key}` : key;
    const each = key === "schema" && isMap(given) ? JSON.stringify(given) : normalizeArguments(given, field, place);
    const isPlaceholder = (key === "schema" && each === "{}") || (key === "items" && String(each) === "");
    if (!isBlank(each, field) && !isPlaceholder) return [[key, each]];
    // A script that found nothing to fan out over must not start a child on the bare `{item}`.
    if (key === "items" && Array.isArray(given) && String(parsed.prompt).includes("{item}")) return [[key, []]];
    // Pi would turn a null into the text "null".
    return required.includes(key) && each !== null ? [[key, each]] : [];
  });
  return Object.fromEntries(fields);
}

/** Some models fill in every optional field. */
function isBlank(value: unknown, { type }: Shape): boolean {
  if (Array.isArray(value)) return value.length === 0;
  if (value === "0") return type === "integer";
  return value === false ? type !== "boolean" : !value;
}

function parseIfJson(value: unknown): unknown {
  if (typeof value !== "string" || !/^\s*[[{]/.test(value)) return value;
  try {
    return JSON.parse(value);
  } catch {
    // Pi's validation says what is wrong with the text.
    return value;
  }
}

function hoistFlags(request: Record<string, unknown>): Record<string, unknown> {
  const calls = [parseIfJson(request.calls)].flat().map(parseIfJson);
  if (calls.length === 0 || !calls.every(isMap)) return request;
  const isOn = (value: unknown) => value === true || value === "true";
  const hoisted = REQUEST_FLAGS.filter((flag) => calls.some((call) => isOn(call[flag])));
  const mixed = hoisted.find((flag) => !calls.every((call) => isOn(call[flag])) && !isOn(request[flag]));
  if (mixed) throw new Error(`"${mixed}" applies to a whole request, and only some calls have it; send two requests.`);
  const flags = Object.fromEntries(hoisted.map((flag) => [flag, true]));
  return { ...request, ...flags, calls: calls.map(({ background, chain, ...call }) => call) };
}
