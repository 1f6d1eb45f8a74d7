import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { Args } from "@earendil-works/pi-coding-agent";
import type { InheritedFlags } from "../child/spec.ts";
import { expandHome } from "../files.ts";
import { GUARD_FLAGS } from "../guards.ts";
import type { ExtensionFlags } from "../guest/protocol.ts";

/** The parent's flags that a child gets too. Paths are made absolute, since the child may run elsewhere. */
export function inheritFlags(flags: Args): InheritedFlags {
  const path = (source: string) => locate(source, process.cwd());
  // Pi reads a prompt flag as a file if there is one of that name, and else as text.
  const prompt = (value: string) => (existsSync(value) ? resolve(value) : value);
  const { models, excludeTools, noMcp, noSkills, noPromptTemplates, noContextFiles } = flags;
  return {
    ...{ models, excludeTools, noMcp, noSkills, noPromptTemplates, noContextFiles },
    skills: flags.skills?.map(path),
    promptTemplates: flags.promptTemplates?.map(path),
    systemPrompt: flags.systemPrompt && prompt(flags.systemPrompt),
    appendSystemPrompt: flags.appendSystemPrompt?.map(prompt),
  };
}

/** The flags that other extensions define. Pi handles --agent-dir before it parses the rest, so that looks unknown too. */
export function extensionFlagsOf({ unknownFlags }: Args): ExtensionFlags {
  return Object.fromEntries([...unknownFlags].filter(([name]) => ![...GUARD_FLAGS, "agent-dir"].includes(name)));
}

export const isPackageSource = (source: string) => /^(npm|git|github|https?|ssh):/.test(source);

/** Makes a local path absolute. Pi's other kinds of source stay as they are. */
export function locate(source: string, base: string): string {
  if (isPackageSource(source) || source.startsWith("builtin:")) return source;
  if (source.startsWith("file://")) return fileURLToPath(source);
  return resolve(base, expandHome(source));
}
