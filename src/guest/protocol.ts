// What a parent and the guest extension in its child say to each other, over Pi's own RPC channel.

/** The name of the guest's slash command, and of the status key under which it reports. */
export const CHANNEL = "subagent-guest";

/** Put before a prompt that starts with a slash, so that Pi neither runs nor expands it. The guest takes it off. */
export const LITERAL = "\u2063";

/** On `pi.events`: this child is waiting for its prompt, so now is the time to load things. */
export const WARM_EVENT = "pi-subagent:warm";

/** The share of a limit at which the child is told to wrap up. The parent watches time, the guest the rest. */
export const WARN_AT = 0.8;

export interface GuestConfig {
  body: string;
  /** Tools that must exist. */
  required: string[];
  /** Its allowlist names MCP tools, and no tool through which Pi would offer them. */
  declareMcp?: boolean;
  /** For an agent that inherits: the parent's tools, and whether each is active there. */
  inherited?: Record<string, boolean>;
  skills?: string[];
  maxTurns?: number;
  maxCost?: number;
  apiKey?: string;
  /** The session file is this child's for as long as `file` holds `token`. */
  fence?: { file: string; token: string };
}

export type GuestCommand =
  { type: "brief"; brief: GuestConfig } | { type: "warm" } | { type: "pool"; size: number } | { type: "time_low" };

export type GuestEvent =
  | { type: "limit"; outcome: "turn_limit" | "cost_limit" }
  | { type: "missing_tools"; names: string[] }
  | { type: "missing_skills"; names: string[] }
  /** All of them, or those before the latest one titled `next`. */
  | { type: "dialogs_closed"; next?: string };

/** Exit code of a child that found its session taken over. */
export const FENCED = 75;
