// Which extensions a child loads.

import { existsSync, readFileSync } from "node:fs";
import { dirname, isAbsolute } from "node:path";
import type { Agent } from "../agents/agent.ts";
import { realPathOf } from "../files.ts";
import { isInside } from "../paths.ts";
import { configFolders, packageManager } from "../pi-packages.ts";
import { isPackageSource, locate } from "./flags.ts";
import type { FolderPlan } from "./folder.ts";
import type { Parent } from "./parent.ts";
import { hasSavedTrust, trustFor } from "./trust.ts";

/** An extension's path, and the package or setting that it comes from. */
interface Found {
  path: string;
  source: string;
  scope?: string;
}

/** Without an agent, the result fits any that lists no extensions. */
export async function chooseExtensions(agent: Agent | undefined, folder: FolderPlan, parent: Parent) {
  const { workplace, extensionsFrom } = folder;
  const { flags, settings } = parent;
  const allowed = (found: Found[]) => found.filter((each) => !isExcluded(each, parent)).map(({ path }) => path);
  if (agent?.extensions) {
    const listed = agent.extensions.map((source) => ({ source, path: findListed(source, agent, parent) }));
    return { extensions: allowed(listed), discoverExtensions: false };
  }
  const fromFlags = (flags.extensions ?? []).map((source) => ({ source, path: locate(source, process.cwd()) }));
  if (flags.noExtensions) return { extensions: allowed(fromFlags), discoverExtensions: false };

  // Pi has no flag that leaves one extension out, so an exclusion means naming all the others.
  const namesAll = settings.excludeExtensions.length > 0;
  if (!namesAll && !extensionsFrom) return { extensions: allowed(fromFlags), discoverExtensions: true };
  const isTrusted = trustFor(workplace, parent) ?? hasSavedTrust(workplace.source, parent.agentDir);
  const discovered = await discover(workplace.source, isTrusted, parent);
  const carried = extensionsFrom ? await projectExtensions(extensionsFrom, discovered, parent) : [];
  const extensions = allowed([...fromFlags, ...carried, ...(namesAll ? discovered : [])]);
  return { extensions, discoverExtensions: !namesAll };
}

/** Pi looks for a project's extensions only in its own folder. A copy that it finds there anyway would clash. */
async function projectExtensions(project: string, discovered: Found[], parent: Parent): Promise<Found[]> {
  const inProject = (found: Found[]) => found.filter(({ scope, path }) => scope === "project" && existsSync(path));
  const copies = inProject(discovered).map(({ path }) => readFileSync(path, "utf8"));
  const own = inProject(await discover(project, true, parent));
  return own.filter(({ path }) => !copies.includes(readFileSync(path, "utf8")));
}

async function discover(folder: string, isTrusted: boolean, { agentDir }: Parent): Promise<Found[]> {
  const { extensions } = await packageManager(folder, agentDir, isTrusted).resolve(async () => "skip");
  return extensions.flatMap(({ path, enabled, metadata }) => (enabled ? { ...metadata, path } : []));
}

/** A relative path in the setting may be meant from either settings file, or from the project. */
function isExcluded({ path, source }: Found, { settings, agentDir, cwd }: Parent): boolean {
  const packageOf = (text: string) =>
    text.replace(/^(npm|git):|(?<=.)@[^/]*$/g, "").replace(/^https?:\/\/|\.git$/g, "");
  return settings.excludeExtensions.some((entry) => {
    if (entry === path || (isPackageSource(source) && packageOf(entry) === packageOf(source))) return true;
    const places = [...configFolders(cwd, agentDir), cwd].map((base) => locate(entry, base));
    return (
      isAbsolute(path) && places.some((place) => isAbsolute(place) && isInside(realPathOf(place), realPathOf(path)))
    );
  });
}

/** Packages are looked up here, because an offline child would skip one that is not installed without a word. */
function findListed(source: string, agent: Agent, { cwd, agentDir, approved }: Parent): string {
  if (!isPackageSource(source)) return locate(source, dirname(agent.file));
  const packages = packageManager(cwd, agentDir, approved === true);
  const path = (approved && packages.getInstalledPath(source, "project")) || packages.getInstalledPath(source, "user");
  if (!path) throw new Error(`Agent "${agent.name}" needs the package ${source}; install it with "pi install".`);
  return path;
}
