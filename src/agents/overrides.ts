// The `agents` setting, which replaces fields of an agent without a copy of its file.
import { isMap, RULES } from "../settings.ts";
import { KEYS } from "./agent.ts";
import { fold } from "./dialects.ts";
import { type Field, FileError } from "./frontmatter.ts";
import { keyFor, ruleFor } from "./keys.ts";
import { nearest } from "./nearest.ts";

/** The `line` of a field that comes from the setting, and of a mistake in it. */
export const IN_SETTING = 0;

/** The file's fields with the setting's in their place, and the setting's `command`. Both are validated alike. */
export function override(fields: Field[], setting: unknown): { fields: Field[]; command?: string[] } {
  if (!isMap(setting)) throw new FileError(IN_SETTING, 'it must be a map of fields, such as { "model": "fast" }');
  const inFile = fields.find(({ key }) => fold(key) === "command");
  if (inFile) throw new FileError(inFile.line, '"command" is allowed only in the agents setting; move it there');
  const { command, ...values } = setting;
  const [expected, holds] = RULES.command;
  if (command !== undefined && !holds(command)) throw new FileError(IN_SETTING, `"command" must be ${expected}`);

  const added = Object.entries(values).map(([key, value]) => {
    if (keyFor(key) === "name") throw new FileError(IN_SETTING, '"name" cannot be changed; remove it');
    if (keyFor(key)) return { key, line: IN_SETTING, lines: [JSON.stringify(value)] };
    throw new FileError(IN_SETTING, `unknown key "${key}"; did you mean "${nearest(key, [...KEYS, "command"])[0]}"?`);
  });
  const replaced = new Set<string | undefined>(added.map(({ key }) => keyFor(key)));
  const isReplaced = ({ key }: Field) => {
    const sets = ruleFor(key)?.sets;
    return (sets ? Object.keys(sets) : [keyFor(key)]).every((each) => replaced.has(each));
  };
  return { fields: [...fields.filter((field) => !isReplaced(field)), ...added], command: command as string[] };
}
