/** Where this Pi stands in the tree of delegations, and how far the tree may grow. */
export interface Guards {
  depth: number;
  maxDepth: number;
  preventCycles: boolean;
  /** The agents from the main one's child down to this process. */
  stack: string[];
}

/** `flags` are the extension flags of Pi's command line. They beat the environment. */
export function readGuards(
  flags: Map<string, boolean | string>,
  env = process.env,
): { guards: Guards; warnings: string[] } {
  const warnings: string[] = [];
  const pick = (flag: string, variable: string, valid: RegExp, expected: string) => {
    const [source, value] = flags.has(flag) ? [`--${flag}`, flags.get(flag)] : [variable, env[variable] || undefined];
    if (value === undefined || valid.test(String(value).trim())) return value?.toString().trim();
    warnings.push(`${source} must be ${expected}`);
    return undefined;
  };
  const maxDepth = pick("subagent-max-depth", "PI_SUBAGENT_MAX_DEPTH", /^\d+$/, "a whole number");
  const prevent = pick(
    "subagent-prevent-cycles",
    "PI_SUBAGENT_PREVENT_CYCLES",
    /^(true|false|yes|no|on|off|1|0)$/i,
    "true or false",
  );
  const guards = {
    depth: Math.max(0, Number(env.PI_SUBAGENT_DEPTH) || 0),
    maxDepth: Number(maxDepth ?? 3),
    preventCycles: !flags.has("no-subagent-prevent-cycles") && !/^(false|no|off|0)$/i.test(prevent ?? ""),
    stack: parseStack(env.PI_SUBAGENT_STACK),
  };
  return { guards, warnings };
}

/** The environment from which a child of `agent` reads its own guards. Throws when a guard forbids that child. */
export function descend({ depth, maxDepth, preventCycles, stack }: Guards, agent: string): Record<string, string> {
  if (depth >= maxDepth) throw new Error(`Delegation is limited to a depth of ${maxDepth}; do this work yourself.`);
  if (preventCycles && stack.includes(agent)) {
    throw new Error(`"${agent}" is already on the delegation stack (${stack.join(" > ")}); choose another agent.`);
  }
  return {
    PI_SUBAGENT_DEPTH: String(depth + 1),
    PI_SUBAGENT_MAX_DEPTH: String(maxDepth),
    PI_SUBAGENT_PREVENT_CYCLES: String(preventCycles),
    PI_SUBAGENT_STACK: JSON.stringify([...stack, agent]),
  };
}

function parseStack(json = "[]"): string[] {
  try {
    return JSON.parse(json).map(String);
  } catch {
    return [];
  }
}
