// The environment in which programs run a worktree's code and packages, and never the checkout's.

import { basename, delimiter, dirname, isAbsolute, join } from "node:path";
import { realPathOf } from "../files.ts";
import { isInside, movedPath } from "../paths.ts";
import { present } from "../text.ts";
import { ceilings, excludeEnvironment, gitList } from "./git.ts";
import { activeLayer, BIN } from "./packages/environments.ts";
import { ignoredIn } from "./unsaved.ts";
import { besideOf, type Worktree } from "./worktree.ts";

const LOCKFILES = ["pnpm-lock.yaml", "uv.lock", "bun.lock", "bun.lockb"];
const SEARCH_PATHS = ["PATH", "NODE_PATH", "PYTHONPATH"];

export function worktreeEnvironment(worktree: Worktree): Record<string, string> {
  const env = { ...gitEnvironment(worktree), ...packageVariables(worktree) };
  for (const [name, own] of ownSearchFolders(worktree)) env[name] = present([own, process.env[name]]).join(delimiter);
  return env;
}

/** Under it git finds no other repository when the worktree's folder or `.git` file is deleted. */
function gitEnvironment({ path }: Worktree): Record<string, string> {
  return { GIT_CEILING_DIRECTORIES: ceilings(dirname(path), dirname(dirname(path))), ...excludeEnvironment(path) };
}

/**
 * Points Python's tools at the worktree's layer. By default pnpm, bun and uv install hard links to a store, and so to the
 * user's own files, through which an edit would reach those.
 */
export function packageVariables(worktree: Worktree): Record<string, string> {
  const layer = activeLayer(worktree);
  // npm warns of pnpm's variable, and gates see those of a validation, so each is set only where it matters.
  const uses = (lockfile: string) => worktree.lockfiles?.some((name) => name.startsWith(lockfile)) ?? true;
  return {
    ...(layer && { VIRTUAL_ENV: layer.path }),
    ...(layer && process.env.UV_PROJECT_ENVIRONMENT && { UV_PROJECT_ENVIRONMENT: layer.path }),
    ...((layer || uses("uv.lock")) && { UV_LINK_MODE: "copy" }),
    // Since version 11 pnpm reads the second.
    ...(uses("pnpm-lock") && { npm_config_package_import_method: "copy", pnpm_config_package_import_method: "copy" }),
    // Bun has no such variable, so it gets a store of its own.
    ...(uses("bun.lock") && { BUN_INSTALL_CACHE_DIR: join(besideOf(worktree), "bun") }),
  };
}

/** What `packageVariables` goes by. Many libraries ignore their lockfile, which is then only in the checkout. */
export async function listLockfiles({ root, path }: Worktree): Promise<string[]> {
  const patterns = LOCKFILES.map((name) => `:(glob)**/${name}`);
  const lists = await Promise.all([gitList(path, ["ls-files", "-z", "--", ...patterns]), ignoredIn(root)]);
  return LOCKFILES.filter((name) => lists.flat().some((file) => basename(file) === name));
}

/** For each search path, its name and the worktree's folders that must come first, if there are any. */
export function ownSearchFolders(worktree: Worktree): [name: string, folders: string][] {
  const layer = activeLayer(worktree);
  return SEARCH_PATHS.flatMap((name) => {
    const own = (process.env[name] ?? "").split(delimiter).flatMap((folder) => counterpartOf(folder, worktree) ?? []);
    if (name === "PATH" && layer) own.unshift(join(layer.path, BIN));
    return own.length > 0 ? [[name, [...new Set(own)].join(delimiter)]] : [];
  });
}

/** The worktree's place for a folder of the checkout. It may not be there yet, since packages come later. */
function counterpartOf(place: string, { root, userRoot, path }: Worktree): string | undefined {
  const real = realPathOf(place);
  const checkout = isAbsolute(place) ? [root, userRoot].find((folder) => isInside(folder, real)) : undefined;
  return checkout && movedPath(real, checkout, path);
}
