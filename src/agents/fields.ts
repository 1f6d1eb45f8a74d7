// Turns the fields of a frontmatter into an agent's properties.

import { READ_ONLY_TOOLS } from "../names.ts";
import { type Limits, RULES } from "../settings.ts";
import { oneLine } from "../text.ts";
import { type Agent, KEYS, type Key, THINKING_LEVELS } from "./agent.ts";
import { DIALECTS, PI_TOOLS } from "./dialects.ts";
import { dataOf, type Field, FileError, proseOf } from "./frontmatter.ts";
import { aliasFor, dialectOfKey, keyFor, ruleFor } from "./keys.ts";
import { IN_SETTING } from "./overrides.ts";
import { readPermission } from "./permission.ts";
import { refuseLostRestrictions } from "./restriction-typos.ts";
import { allowSubagents, type Draft, deny, omit, readTools } from "./tool-lists.ts";
import { choice, flag, list, NONE, refuse, refuseUnenforceable, selection, triggers, word } from "./values.ts";

/** Fills in `agent`. Throws a FileError at the first mistake. */
export function readFields(agent: Agent, fields: Field[]): void {
  const known = new Map<Key, Field>();
  for (const field of fields) {
    const key = keyFor(field.key);
    if (key && known.has(key)) throw new FileError(field.line, `"${key}" is set twice; keep one`);
    if (key) known.set(key, field);
  }
  refuseLostRestrictions(fields);

  const draft = { agent, dialects: new Set(DIALECTS.filter(({ path }) => path?.test(agent.file))) };
  const byKeys = fields.flatMap(({ key }) => dialectOfKey(key) ?? []);
  const blankIsNone = byKeys.some((dialect) => dialect.blankIsNone);
  for (const key of KEYS) {
    const field = known.get(key);
    // The setting is in our own dialect, whatever the file's is.
    if (field?.line === IN_SETTING) readField({ agent, dialects: new Set() }, key, field, false);
    else if (field) readField(draft, key, field, blankIsNone);
  }
  for (const field of fields) applyRule(agent, field);
  if (agent.subagents?.length === 0) agent.excludeTools.push("subagent");

  if (byKeys.length === 0 && draft.dialects.size === 0) return;
  const optional = agent.tools?.filter((tool) => !PI_TOOLS.includes(tool)) ?? [];
  if (optional.length > 0 && known.get("tools")?.line !== IN_SETTING) agent.optionalTools = optional;
  // Copilot, Cursor and Gemini CLI have these words for "no particular model".
  if (agent.model) agent.model = agent.model.map((name) => (/^(auto|default)\b(?!\/)/i.test(name) ? "inherit" : name));
}

/** Whether a field says `enabled: false`, in any tool's spelling. */
export function switchesOff(field: Field): boolean {
  if (keyFor(field.key) === "enabled") return isSetTo(false, field);
  return ruleFor(field.key)?.sets?.enabled === false && isSetTo(true, field);
}

/** Applies a key of another tool that restricts when it has a certain value. */
function applyRule(agent: Agent, field: Field): void {
  const rule = ruleFor(field.key);
  if (!rule) return;
  const text = field.lines.join("\n");
  const applies = typeof rule.when === "boolean" ? isSetTo(rule.when, field) : triggers(rule, text);
  if (!applies) return;
  if ((!rule.sets && !rule.defaults) || rule.refuses?.test(text)) refuseUnenforceable(field, text);
  Object.assign(agent, { ...rule.defaults, ...agent, ...rule.sets });
}

function isSetTo(wanted: boolean, field: Field): boolean {
  const value = dataOf(field);
  return value !== null && flag(field, value) === wanted;
}

function readField(draft: Draft, key: Key, field: Field, blankIsNone: boolean): void {
  const { agent } = draft;
  if (key === "description" || key === "sessionHint") {
    const text = proseOf(field).replaceAll("\\n", " ");
    agent[key] = oneLine(text, text.length);
    return;
  }
  const value = dataOf(field);
  const blankRestricts = key === "subagents" || (blankIsNone && (key === "tools" || key === "extensions"));
  if (value === null && !blankRestricts) return;
  switch (key) {
    case "name":
      agent.name = oneLine(word(field, value), 100) || agent.name;
      break;
    case "model":
      if (list(field, value).length > 0) agent.model = list(field, value);
      break;
    case "thinking":
      if (NONE.test(String(value))) agent.thinking = "off";
      else if (!/^inherit$/i.test(String(value))) agent.thinking = choice(field, value, THINKING_LEVELS);
      break;
    case "isolation":
      if (!NONE.test(String(value))) agent.isolation = choice(field, value, ["worktree"]);
      break;
    case "systemPrompt":
      if (choice(field, value, ["append", "replace"]) === "replace") agent.systemPrompt = "replace";
      break;
    case "sessionPreference":
      agent.sessionPreference = choice(field, value, ["ephemeral", "persistent", "either"]);
      break;
    case "contextFiles":
    case "enabled":
      if (!flag(field, value)) agent[key] = false;
      break;
    case "userOnly":
      if (flag(field, value)) agent.userOnly = true;
      break;
    case "extensions":
    case "skills":
      agent[key] = selection(field, value);
      break;
    case "subagents":
      allowSubagents(agent, selection(field, value));
      break;
    case "tools":
      readTools(draft, field, value);
      break;
    case "excludeTools":
      deny(draft, field, list(field, value));
      break;
    case "permission":
      readPermission(draft, field, value);
      break;
    case "noTools":
      if (flag(field, value)) agent.tools = [];
      break;
    case "readOnly":
      if (flag(field, value)) keepReadOnlyTools(agent);
      break;
    default:
      agent[key] = limit(key, field, value);
  }
}

function keepReadOnlyTools(agent: Agent): void {
  const named = agent.tools ?? READ_ONLY_TOOLS;
  const others = named.filter((tool) => !READ_ONLY_TOOLS.includes(tool));
  agent.tools = named.filter((tool) => !others.includes(tool));
  omit(agent, others);
}

function limit(key: keyof Limits, field: Field, value: unknown): number | undefined {
  const written = Number(/^\$?(\d*\.?\d+)$/.exec(word(field, value))?.[1]);
  if (key === "maxTurns" && written === 0) return undefined;
  const scale = aliasFor(field.key)?.scale;
  const amount = scale ? Math.ceil(written * scale) : written;
  const [expected, holds] = RULES[key];
  return holds(amount) ? amount : refuse(field, value, scale ? "a number above 0" : expected);
}
