// Which extensions a child loads.

import { dirname } from "node:path";
import { DefaultPackageManager, SettingsManager } from "@earendil-works/pi-coding-agent";
import type { Agent } from "../agents/agent.ts";
import type { ProcessSpec } from "../child/spec.ts";
import { isPackageSource, locate } from "./flags.ts";
import type { Parent } from "./parent.ts";

export function chooseExtensions(agent: Agent, parent: Parent): Pick<ProcessSpec, "extensions" | "discoverExtensions"> {
  const { flags } = parent;
  if (agent.extensions) {
    return {
      extensions: agent.extensions.map((source) => findExtension(source, agent, parent)),
      discoverExtensions: false,
    };
  }
  const extensions = (flags.extensions ?? []).map((source) => locate(source, process.cwd()));
  return { extensions, discoverExtensions: !flags.noExtensions };
}

/** Packages are looked up here, because an offline child would skip one that is not installed without a word. */
function findExtension(source: string, agent: Agent, { cwd, agentDir, approved }: Parent): string {
  if (!isPackageSource(source)) return locate(source, dirname(agent.file));
  const settingsManager = SettingsManager.create(cwd, agentDir, { projectTrusted: approved === true });
  const packages = new DefaultPackageManager({ cwd, agentDir, settingsManager });
  const path = (approved && packages.getInstalledPath(source, "project")) || packages.getInstalledPath(source, "user");
  if (!path) throw new Error(`Agent "${agent.name}" needs the package ${source}; install it with "pi install".`);
  return path;
}
