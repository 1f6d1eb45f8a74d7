import { logError } from "./log.ts";
import type { ToolFilter } from "./tool-filter.ts";

/** This extension's own flags. Their values reach a child as environment variables. */
export const GUARD_FLAGS = ["subagent-max-depth", "subagent-prevent-cycles", "no-subagent-prevent-cycles"];
const BOOLEAN = /^(true|false|yes|no|on|off|1|0)$/i;

/** Where this Pi stands in the tree of delegations, and how far the tree may grow. */
export interface Guards {
  depth: number;
  maxDepth: number;
  preventCycles: boolean;
  /** The agents from the main one's child down to this process. */
  stack: string[];
  /** In a child, the tools that it was given. */
  tools?: ToolFilter;
  /** In a child, the agents that it may call. Absent means any. */
  agents?: string[];
  /** The cost limits of the runs above this one, and its own. */
  budgets: Budget[];
}

/** A cost limit on a run and all the runs below it. Each of them adds what it spends to `file`, one amount a line. */
export interface Budget {
  file: string;
  /** US dollars. */
  limit: number;
}

/** `flags` are the extension flags of Pi's command line. They beat the environment. */
export function readGuards(flags: Map<string, boolean | string>): { guards: Guards; warnings: string[] } {
  const { env } = process;
  const warnings: string[] = [];
  const pick = (flag: string, variable: string, valid: RegExp, expected: string) => {
    const [source, value] = flags.has(flag) ? [`--${flag}`, flags.get(flag)] : [variable, env[variable] || undefined];
    if (value === undefined || valid.test(String(value).trim())) return value?.toString().trim();
    warnings.push(`${source} must be ${expected}`);
    return undefined;
  };
  const maxDepth = pick("subagent-max-depth", "PI_SUBAGENT_MAX_DEPTH", /^\d+$/, "a whole number");
  const prevent = pick("subagent-prevent-cycles", "PI_SUBAGENT_PREVENT_CYCLES", BOOLEAN, "true or false");
  const guards = {
    depth: Math.max(0, Number(env.PI_SUBAGENT_DEPTH) || 0),
    maxDepth: Number(maxDepth ?? 3),
    preventCycles: !flags.has("no-subagent-prevent-cycles") && !/^(false|no|off|0)$/i.test(prevent ?? ""),
    stack: parseVariable<string[]>(env.PI_SUBAGENT_STACK) ?? [],
    tools: parseVariable<ToolFilter>(env.PI_SUBAGENT_TOOLS),
    agents: parseVariable<string[]>(env.PI_SUBAGENT_AGENTS),
    budgets: parseVariable<Budget[]>(env.PI_SUBAGENT_BUDGETS) ?? [],
  };
  return { guards, warnings };
}

/** Throws when a guard forbids a child that runs `agent`. */
export function checkGuards({ depth, maxDepth, preventCycles, stack }: Guards, agent: string): void {
  if (depth >= maxDepth) throw new Error(`Delegation is limited to a depth of ${maxDepth}; do this work yourself.`);
  if (preventCycles && stack.includes(agent)) {
    throw new Error(`"${agent}" is already on the delegation stack (${stack.join(" > ")}); choose another agent.`);
  }
}

/** The part of a child's guards that is the same for every agent, as environment variables. */
export function childGuardVariables({ depth, maxDepth, preventCycles }: Guards): Record<string, string> {
  return {
    PI_SUBAGENT_DEPTH: String(depth + 1),
    PI_SUBAGENT_MAX_DEPTH: String(maxDepth),
    PI_SUBAGENT_PREVENT_CYCLES: String(preventCycles),
  };
}

function parseVariable<T>(json: string | undefined): T | undefined {
  try {
    return json ? JSON.parse(json) : undefined;
  } catch (error) {
    return logError("reading the guards from the environment", error);
  }
}
