export interface Limits {
  /** Seconds. */
  inactivityTimeout?: number;
  /** Seconds. */
  timeout?: number;
  maxTurns?: number;
  /** US dollars. */
  maxCost?: number;
}

export interface Settings extends Limits {
  maxConcurrent: number;
  /** Each alias stands for one model, or for a list that is tried in order. */
  models: Record<string, string | string[]>;
  /** Fields that override those of the agent of that name. The catalog checks them. */
  agents: Record<string, unknown>;
  agentDirs: string[];
  disabledAgents: string[];
  worktreeSetup?: string[];
  copyPackages: boolean;
  /** Empty when it is malformed. It may stand for a sandbox, so no child starts without it. */
  command?: string[];
  headStart: boolean;
  allowWiderTools: boolean;
  excludeExtensions: string[];
}

/** The longest delay that a Node timer can hold. */
const MAX_SECONDS = 2_147_483;

type Rule = [expected: string, holds: (value: unknown) => boolean];

const isText = (value: unknown) => typeof value === "string" && value.trim() !== "";
const isList = (value: unknown): value is string[] => Array.isArray(value) && value.every(isText);
const isModels = (value: unknown) => isText(value) || (isList(value) && value.length > 0);
const isCount = (value: unknown) => Number.isSafeInteger(value) && Number(value) >= 1;
export const isMap = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

const COUNT: Rule = ["a whole number above 0", isCount];
const SECONDS: Rule = [
  `whole seconds from 1 to ${MAX_SECONDS}`,
  (value) => isCount(value) && Number(value) <= MAX_SECONDS,
];
const FLAG: Rule = ["true or false", (value) => typeof value === "boolean"];
const LIST: Rule = ["a list of strings", isList];
const ARGV: Rule = ['a command as a list, such as ["npm", "ci"]', (value) => isList(value) && value.length > 0];

export const RULES: Record<keyof Settings, Rule> = {
  maxConcurrent: COUNT,
  inactivityTimeout: SECONDS,
  timeout: SECONDS,
  maxTurns: COUNT,
  maxCost: ["US dollars above 0", (value) => Number.isFinite(value) && Number(value) > 0],
  models: [
    "a map from alias to a model or a list of models",
    (value) => isMap(value) && Object.values(value).every(isModels),
  ],
  agents: ["a map from an agent's name to its fields", isMap],
  agentDirs: LIST,
  disabledAgents: LIST,
  worktreeSetup: ARGV,
  copyPackages: FLAG,
  command: ARGV,
  headStart: FLAG,
  allowWiderTools: FLAG,
  excludeExtensions: LIST,
};

/** Reads the `subagent` key of Pi's settings. Whatever is wrong becomes a warning and its default. */
export function readSettings(piSettings: object, env = process.env): { settings: Settings; warnings: string[] } {
  const settings: Settings = {
    maxConcurrent: 16,
    models: {},
    agents: {},
    agentDirs: [],
    disabledAgents: [],
    copyPackages: true,
    headStart: true,
    allowWiderTools: false,
    excludeExtensions: [],
  };
  const warnings: string[] = [];
  const apply = (key: string, value: unknown, label: string) => {
    if (!Object.hasOwn(RULES, key)) return warnings.push(`${label} is not a setting`);
    const [expected, holds] = RULES[key as keyof Settings];
    if (key === "command" && value !== null) settings.command = [];
    return holds(value) ? Object.assign(settings, { [key]: value }) : warnings.push(`${label} must be ${expected}`);
  };

  const given = "subagent" in piSettings ? piSettings.subagent : {};
  if (isMap(given)) for (const [key, value] of Object.entries(given)) apply(key, value, `subagent.${key}`);
  else warnings.push("the subagent setting must be an object");
  const cap = env.PI_SUBAGENT_MAX_SUBAGENTS;
  if (cap) apply("maxConcurrent", Number(cap), "PI_SUBAGENT_MAX_SUBAGENTS");
  return { settings, warnings };
}

/** Whether any agent's children start behind a `command`. */
export function usesCommand({ command, agents }: Settings): boolean {
  return command !== undefined || Object.values(agents).some((fields) => isMap(fields) && "command" in fields);
}
