// What a parent and the guest extension in its child say to each other, over Pi's own RPC channel.

import type { Api, Model, ModelThinkingLevel } from "@earendil-works/pi-ai";
import type { ExtensionUIContext } from "@earendil-works/pi-coding-agent";
import type { WorktreeResult } from "../git/worktree.ts";
import type { ToolFilter } from "../tool-filter.ts";

/** The name of the guest's slash command, and of the status key under which it sends events. */
export const CHANNEL = "subagent-guest";

/** The parent puts this before a prompt that starts with a slash, so that Pi neither runs nor expands it. */
export const LITERAL = "\u2063";

/** The guest emits this on `pi.events`, with a context, while the child has time to load things. */
export const WARM_EVENT = "pi-subagent:warm";

/** The share of a limit at which the child is told to wrap up. The parent watches time, and the guest the rest. */
export const WARN_AT = 0.8;

/** The exit code of a child that found its session taken over by another process. */
export const EXIT_LOCK_LOST = 75;

export interface ModelChoice {
  provider: string;
  id: string;
  thinking: ModelThinkingLevel;
  /** The parent's own model, when it is in no catalogue in which the child could look it up. */
  unlisted?: Model<Api>;
}

export interface ToolPolicy extends ToolFilter {
  /** The run fails if the child lacks one of these. */
  required: string[];
  /** For an agent that lists no tools: the parent's tools, and whether each is active there. */
  inherited?: Record<string, boolean>;
}

/** Everything about a run that Pi does not need in order to boot. */
export interface GuestConfig {
  /** Absent until a lease has given the run its conversation. */
  sessionFile?: string;
  /** The session file is this child's for as long as `file` holds `token`. */
  lockToken?: { file: string; token: string };
  model: ModelChoice;
  apiKey?: string;
  tools: ToolPolicy;
  body: string;
  skills?: string[];
  maxTurns?: number;
  maxCost?: number;
  env: Record<string, string>;
}

/** The guest reads these from stdin, one a line, before Pi itself does. `start` is the last. */
export type StartupCommand =
  | { type: "guest_boot"; cwd: string; env: Record<string, string> }
  | { type: "guest_warm"; model: ModelChoice }
  | { type: "guest_start"; config: GuestConfig };

/** These reach the guest during a run, as the argument of its slash command. */
export type GuestCommand = { type: "time_low" };

export type GuestEvent =
  /** Pi has booted, and no other extension's hook has run. */
  | { type: "parked" }
  /** A file that Pi reads only at its start has changed since. */
  | { type: "stale" }
  | { type: "ready" }
  /** The run cannot be carried out as it was planned. */
  | { type: "refused"; cause: string }
  | { type: "note"; text: string }
  | { type: "limit"; outcome: "turn_limit" | "cost_limit" }
  | { type: "missing_tools"; names: string[]; available: string[] }
  /** All dialogs are closed, or those before the latest one titled `next`. */
  | { type: "dialogs_closed"; next?: string }
  /** The worktrees that one of the child's own runs has, those of that run's children included. */
  | { type: "worktrees"; run: string; worktrees: WorktreeResult[] };

export type Emit = (event: GuestEvent) => void;

export function emitter(ui: Pick<ExtensionUIContext, "setStatus"> | undefined): Emit {
  return (event) => ui?.setStatus(CHANNEL, JSON.stringify(event));
}
