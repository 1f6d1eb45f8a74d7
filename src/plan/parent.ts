import type { Api, Model, ModelThinkingLevel } from "@earendil-works/pi-ai";
import type { Args } from "@earendil-works/pi-coding-agent";
import type { Catalog } from "../agents/catalog.ts";
import type { Guards } from "../guards.ts";
import type { Settings } from "../settings.ts";
import type { ParentSession } from "../store/session-file.ts";

/** What is known of a Pi from its start. */
export interface Startup {
  flags: Args;
  /** Whether Pi had project files to decide on. Files that appear later were never approved. */
  trustWasAsked: boolean;
}

/** The delegating Pi at one moment, as plain data: Pi's own objects throw once their session is replaced. */
export interface Parent extends ParentSession {
  /** A real path. */
  cwd: string;
  agentDir: string;
  model?: Model<Api>;
  thinking: ModelThinkingLevel;
  /** The models that have credentials. */
  models: Model<Api>[];
  /** Whether `model` is in the catalogue. Pi also takes an id that it has never heard of. */
  modelIsListed: boolean;
  /** What --api-key gave. */
  apiKey?: { provider: string; key: string };
  /** Every tool, and whether it is active. */
  tools: Record<string, boolean>;
  flags: Args;
  /** The decision on trusting `cwd`. Absent when Pi found nothing to decide. */
  approved?: boolean;
  /** Whether the command line itself allows project agents. */
  approvedAgents: boolean;
  guards: Guards;
  settings: Settings;
  catalog: Catalog;
}
