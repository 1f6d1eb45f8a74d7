import type { Api, Model, ModelThinkingLevel } from "@earendil-works/pi-ai";
import type { Args, SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Catalog } from "../agents/catalog.ts";
import type { Guards } from "../guards.ts";
import type { Settings } from "../settings.ts";

/** The delegating Pi at one moment, as plain data: Pi's own objects throw once their session is replaced. */
export interface Parent {
  /** A real path. */
  cwd: string;
  sessionId: string;
  /** Absent when the session is not kept. */
  sessionFile?: string;
  /** The current branch, up to the message that delegates. */
  history: SessionEntry[];
  model?: Model<Api>;
  thinking: ModelThinkingLevel;
  /** The models that have credentials. */
  models: Model<Api>[];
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
