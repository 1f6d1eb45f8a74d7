import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { type Args, DefaultPackageManager, SettingsManager } from "@earendil-works/pi-coding-agent";
import { INHERITED_FLAGS, type ProcessSpec } from "../child/spec.ts";
import { GUARD_FLAGS } from "../guards.ts";
import type { ExtensionFlags } from "../guest/protocol.ts";
import { resolvePath } from "../paths.ts";

/** The parent's flags that a child gets too. Paths are made absolute, since the child may run elsewhere. */
export function inheritFlags(flags: Args): ProcessSpec["flags"] {
  const path = (source: string) => locate(source, process.cwd());
  // Pi reads a prompt flag as a file if there is one of that name, and else as text.
  const prompt = (value: string) => (existsSync(value) ? resolve(value) : value);
  return {
    ...Object.fromEntries(Object.entries(flags).filter(([key]) => key in INHERITED_FLAGS)),
    skills: flags.skills?.map(path),
    promptTemplates: flags.promptTemplates?.map(path),
    systemPrompt: flags.systemPrompt && prompt(flags.systemPrompt),
    appendSystemPrompt: flags.appendSystemPrompt?.map(prompt),
  };
}

/** The flags that other extensions define. Pi handles --agent-dir before it parses the rest, so that looks unknown too. */
export function extensionFlagsOf({ unknownFlags }: Args, hasLeftPlanMode: boolean): ExtensionFlags {
  const isOver = (name: string) => hasLeftPlanMode && /^(plan|read.?only)(.mode)?$/.test(name);
  const isOthers = (name: string) => !GUARD_FLAGS.includes(name) && name !== "agent-dir";
  return Object.fromEntries([...unknownFlags].filter(([name]) => isOthers(name) && !isOver(name)));
}

export const isPackageSource = (source: string) => /^(npm|git|github|https?|ssh):/.test(source);

/** Makes a local path absolute. Pi's other kinds of source stay as they are. */
export function locate(source: string, base: string): string {
  return isPackageSource(source) || source.startsWith("builtin:") ? source : resolvePath(source, base);
}

/** Where each package or extension is that Pi was given with `-e`. */
export function givenPackages({ extensions = [] }: Args, agentDir: string): string[] {
  const manager = new DefaultPackageManager({ cwd: ".", agentDir, settingsManager: SettingsManager.inMemory() });
  // Pi installs these in a scope that its types leave out.
  const installed = (source: string) => manager.getInstalledPath(source, "temporary" as "user") ?? [];
  return extensions.flatMap((source) => (isPackageSource(source) ? installed(source) : locate(source, process.cwd())));
}
