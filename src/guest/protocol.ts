// What a parent and the guest extension in its child say to each other, over Pi's own RPC channel.

import type { Api, Model, ModelThinkingLevel } from "@earendil-works/pi-ai";
import type { AgentSession, ExtensionAPI, ExtensionUIContext } from "@earendil-works/pi-coding-agent";
import type { Agent } from "../agents/agent.ts";
import type { Budget } from "../guards.ts";
import type { WorktreeResult } from "../library.d.ts";
import { CONTROL_TOOL, READ_ONLY_TOOLS, SUBAGENT_TOOL, WRITING_TOOLS } from "../names.ts";
import type { Settings } from "../settings.ts";
import { allows, type ToolFilter } from "../tool-filter.ts";

/** The status key under which the guest sends its events. */
export const CHANNEL = "subagent-guest";

/** The slash command by which the parent says that the run's time is nearly over. */
export const TIME_LOW_COMMAND = "subagent-time-low";

/** The guest emits this on `pi.events` for each of the parent's prompts, just before Pi takes it. */
export const PROMPT_EVENT = "pi-subagent:prompt";

/** The type of the message that follows the parent's history in a fork. Its details are a `ForkPoint`. */
export const FORK_MESSAGE = "subagent-fork";

/** The tool through which a child gives a typed result. */
export const RESULT_TOOL = "subagent_result";

/** The share of a limit at which the child is told to wrap up. The parent watches time, and the guest the rest. */
export const WARN_AT = 0.8;

/** The exit code of a child that found its session taken over by another process. */
export const EXIT_LOCK_LOST = 75;

/** Through these Pi offers the tools that it does not declare to the model. */
export const TOOL_FINDERS = ["codemode", "tool_search"];

/** These read, or only reach other tools, each of which meets the boundary itself. */
export const HARMLESS_TOOLS = [...READ_ONLY_TOOLS, ...TOOL_FINDERS, SUBAGENT_TOOL, CONTROL_TOOL];

export const HOW_TO_LIFT = "The user can lift this with the setting subagent.allowWiderTools.";

export interface ForkPoint {
  /** The key under which providers have cached the history. */
  cacheKey: string;
}

export interface ModelChoice {
  provider: string;
  id: string;
  thinking: ModelThinkingLevel;
  /** A virtual model routes each request to a real one. */
  isVirtual: boolean;
  /** Whether an extension of the parent's registered or changed the provider. */
  hasExtensionProvider: boolean;
  /** The parent's own model, when it is in no catalogue in which the child could look it up. */
  unlisted?: Model<Api>;
}

/** What the parent's own powers take from a child, whatever its agent asks for. */
export interface ToolLimit {
  withheld: string[];
  /** If present, a tool that does more than read is allowed only when it is among these. */
  usable?: string[];
  /** The rest of a sentence that says why. */
  reason: string;
}

export interface ToolPolicy extends ToolFilter {
  limit?: ToolLimit;
  /** The run fails if the child lacks one of these. */
  required: string[];
  /** The result names those of these that the child lacks. */
  optional: string[];
  /** For an agent that lists no tools: the parent's tools, and whether each is active there. */
  inherited?: Record<string, boolean>;
  /** Whether the run is pointless without writing tools. */
  existsToWrite?: boolean;
  /** Whether the agent lists its own extensions. */
  ownExtensions?: boolean;
}

/** Everything about a run that Pi does not need in order to boot. */
export interface GuestConfig {
  /** Absent until a lease has given the run its conversation. */
  sessionFile?: string;
  /** The session file is this child's for as long as `file` holds `token`. */
  lockToken?: { file: string; token: string };
  /** The first is used, and each next one when the one before cannot serve. */
  models: [ModelChoice, ...ModelChoice[]];
  apiKey?: { provider: string; key: string };
  tools: ToolPolicy;
  role: Pick<Agent, "body" | "skills" | "contextFiles" | "systemPrompt">;
  /** The JSON Schema of the answer. */
  schema?: Record<string, unknown>;
  /** For a fork, the parent's system prompt. */
  parentPrompt?: string;
  /** Present when the child works in another folder than the one in which its Pi runs. `path` is relative to that. */
  workFolder?: { path: string; hasContextFiles: boolean };
  /** Present when the child's Pi runs in another project than its parent's. */
  elsewhere?: { differentRules: string[]; settings: Settings; enabledModels: string[] };
  maxTurns?: number;
  maxCost?: number;
  /** The cost limits of the runs above this one. */
  budgets: Budget[];
  env: Record<string, string>;
}

export type ExtensionFlags = Record<string, string | boolean>;

/** The guest reads these from stdin, one a line, before Pi itself does. `guest_start` is the last. */
export type GuestCommand =
  | { type: "guest_boot"; cwd: string; env: Record<string, string>; flags: ExtensionFlags }
  | { type: "guest_warm"; model: ModelChoice }
  | { type: "guest_start"; config: GuestConfig };

export type GuestEvent =
  /** Pi has booted, and no other extension's hook has run. */
  | { type: "parked" }
  /** A file that Pi reads only at its start has changed since. */
  | { type: "stale" }
  | { type: "ready" }
  /** Pi has shut down, except that it is still storing a renewed login. */
  | { type: "storing_login" }
  /** The run cannot be carried out as it was planned. */
  | { type: "refused"; cause: string }
  /** Pi has settled, and no extension is about to make it go on. */
  | { type: "idle" }
  /** The child waits for its own children, or for its worktree's packages. */
  | { type: "waiting" }
  | { type: "note"; text: string }
  | { type: "limit"; outcome: "turn_limit" | "cost_limit"; limit: number }
  | { type: "missing_tools"; names: string[]; available: string[] }
  /** All dialogs are closed, or those before the latest one titled `next`. */
  | { type: "dialogs_closed"; next?: string }
  /** The worktrees that one of the child's own runs has, those of that run's children included. */
  | { type: "worktrees"; run: string; worktrees: WorktreeResult[] };

/** What each part of the guest has to work with, once the child has its run. */
export interface Guest {
  pi: ExtensionAPI;
  session: AgentSession;
  config: GuestConfig;
  flags: ExtensionFlags;
  emit: Emit;
}

export type Emit = (event: GuestEvent) => void;

export function emitter(ui: Pick<ExtensionUIContext, "setStatus"> | undefined): Emit {
  return (event) => ui?.setStatus(CHANNEL, JSON.stringify(event));
}

/** The file in which a run with a cost limit, and the runs below it, add up what they spend. */
export const budgetFileOf = (sessionFile: string) => `${sessionFile}.cost`;

/** Whether a child gets this built-in tool. */
export function isGiven(policy: ToolPolicy, name: string): boolean {
  return (
    allows(policy, name) &&
    !policy.limit?.withheld.includes(name) &&
    (!policy.inherited || policy.inherited[name] === true)
  );
}

export function givesWriting(policy: ToolPolicy): boolean {
  return WRITING_TOOLS.some((name) => isGiven(policy, name));
}

/** The note on tools that a child did not get, if there are any. */
export function withoutTools(names: string[], reason = "Pi has no such tool."): string[] {
  return names.length > 0 ? [`It ran without ${names.join(", ")}: ${reason}`] : [];
}

export const fullName = ({ provider, id }: Pick<ModelChoice, "provider" | "id">) => `${provider}/${id}`;

export function missingExtensionCause(model: ModelChoice): string {
  return `The model ${fullName(model)} comes from an extension that this child does not load; add that to the agent's "extensions", or choose another model.`;
}
