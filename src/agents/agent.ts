import type { ModelThinkingLevel } from "@earendil-works/pi-ai";
import type * as library from "../library.d.ts";
import type { Limits } from "../settings.ts";

export interface Agent extends library.Agent, Limits {
  /** Models to try in order. Never empty. */
  model?: string[];
  thinking?: ModelThinkingLevel;
  /** The entries of `tools`, patterns too, that the child may lack without failing the call. */
  optionalTools?: string[];
  /** Tools that the file names and the agent does not get, as the file writes them. */
  omittedTools?: string[];
  excludeTools: string[];
  extensions?: string[];
  skills?: string[];
  /** The agents that it may call. Absent means any. */
  subagents?: string[];
  contextFiles?: false;
  systemPrompt?: "replace";
  /** Set when no model may see or call the agent. */
  userOnly?: true;
  /** The catalog leaves such an agent out. */
  enabled?: false;
  /** Starts the child in place of Pi. Only the `agents` setting can give it. */
  command?: string[];
  sessionPreference?: "ephemeral" | "persistent" | "either";
  sessionHint?: string;
}

export const THINKING_LEVELS = ["off", "minimal", "low", "medium", "high", "xhigh", "max"] as const;

export const DESCRIBING = ["name", "description", "model", "thinking", "sessionPreference", "sessionHint"] as const;

/** Losing one of these would leave the child with more power than its author meant. */
export const RESTRICTING = [
  "tools",
  "excludeTools",
  "extensions",
  "skills",
  "subagents",
  "inactivityTimeout",
  "timeout",
  "maxTurns",
  "maxCost",
  "isolation",
  "contextFiles",
  "systemPrompt",
  "userOnly",
  "enabled",
  "noTools",
] as const;

/** The order in which fields are read. `permission` and `readOnly` are other tools' keys, and narrow `tools`. */
export const KEYS = [...DESCRIBING, ...RESTRICTING, "permission", "readOnly"] as const;
export type Key = (typeof KEYS)[number];
