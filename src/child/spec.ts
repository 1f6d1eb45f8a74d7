import type { Args } from "@earendil-works/pi-coding-agent";
import type { ExtensionFlags, GuestConfig } from "../guest/protocol.ts";

/** A child as plain data. Only the launcher knows how it becomes a process. */
export interface ChildSpec {
  process: ProcessSpec;
  guest: GuestConfig;
}

/** What a child needs in order to boot. A spare child has no more than this. */
export interface BootSpec {
  process: ProcessSpec;
  guest: Pick<GuestConfig, "models" | "sessionFile">;
}

/** What is fixed once Pi has booted. A waiting child can serve any run whose `ProcessSpec` equals its own. */
export interface ProcessSpec {
  /** The program and first arguments that start Pi. Absent means the parent's own install. */
  command?: string[];
  cwd: string;
  agentDir: string;
  /** Added to the parent's environment. */
  env: Record<string, string>;
  /** Paths and `builtin:` names. */
  extensions: string[];
  /** Whether Pi also loads the extensions that it finds in its folders and settings. */
  discoverExtensions: boolean;
  /** The decision on trusting `cwd`. Absent leaves it to Pi. */
  approve?: boolean;
  /** The parent's flags that apply to its children too, with absolute paths. */
  flags: Pick<Args, keyof typeof INHERITED_FLAGS>;
  /** The flags that other extensions defined in the parent. */
  extensionFlags: ExtensionFlags;
}

export const INHERITED_FLAGS = {
  models: "--models",
  excludeTools: "--exclude-tools",
  noMcp: "--no-mcp",
  skills: "--skill",
  noSkills: "--no-skills",
  promptTemplates: "--prompt-template",
  noPromptTemplates: "--no-prompt-templates",
  noContextFiles: "--no-context-files",
  systemPrompt: "--system-prompt",
  appendSystemPrompt: "--append-system-prompt",
} as const;

/** Equal for two specs exactly when the same process would be started for both. */
export function processKey(spec: Pick<ChildSpec, "process">): string {
  return JSON.stringify([spec.process, process.env]);
}
