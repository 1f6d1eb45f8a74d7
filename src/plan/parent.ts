import type { Api, Model, ModelThinkingLevel } from "@earendil-works/pi-ai";
import type { Args } from "@earendil-works/pi-coding-agent";
import type { Catalog } from "../agents/catalog.ts";
import type { Guards } from "../guards.ts";
import type { Settings } from "../settings.ts";
import type { ParentSession } from "../store/session-file.ts";
import type { ParentPowers } from "./powers.ts";

/** What the flags, the settings and the agent files say. */
export interface Configuration {
  agentDir: string;
  guards: Guards;
  settings: Settings;
  catalog: Catalog;
  /** The problems in all three. */
  diagnostics: string[];
}

/** The delegating Pi at one moment, as plain data: Pi's own objects throw once their session is replaced. */
export interface Parent extends Configuration, ParentSession, ParentPowers {
  /** A real path. */
  cwd: string;
  /** In a child that works in another folder than `cwd`, that one. Its calls start from there. */
  workFolder?: string;
  flags: Args;
  /** The decision on trusting `cwd`. Absent when Pi found nothing to decide. */
  approved?: boolean;
  /** Whether the command line itself allows project agents. */
  approvedAgents: boolean;
  /** Whether it has loaded any permission gate. */
  hasGates: boolean;
  /** The system prompt as the parent's model last got it. */
  systemPrompt: string;
  /** The folder in which the parent's session was made. It differs from `cwd` once the project has moved. */
  originalCwd: string;
  /** The conversations that this session's runs have had, newest first, with the branches of their worktrees. */
  conversations: { id: string; agent: string; handle?: string; cwd?: string; branch?: string }[];
  model?: Model<Api>;
  thinking: ModelThinkingLevel;
  /** The models that have credentials. */
  models: Model<Api>[];
  /** Every model that Pi knows of. */
  allModels: Model<Api>[];
  /** The patterns of Pi's `enabledModels` or `--models`. Empty means no limit. */
  enabledModels: string[];
  /** The providers that extensions registered or changed. */
  extensionProviders: readonly string[];
  /** What --api-key gave. */
  apiKey?: { provider: string; key: string };
}
