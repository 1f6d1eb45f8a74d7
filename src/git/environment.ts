// The environment in which programs run a worktree's code, and never the checkout's.

import { existsSync, mkdirSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, delimiter, dirname, isAbsolute, join } from "node:path";
import { entriesOf, textOf } from "../files.ts";
import { logError } from "../log.ts";
import { isInside, movedPath } from "../paths.ts";
import { present } from "../text.ts";
import { ceilings, excludeEnvironment } from "./git.ts";
import type { Worktree } from "./worktree.ts";

const SEARCH_PATHS = ["PATH", "NODE_PATH", "PYTHONPATH"];
/** A module's name and its path, as setuptools and `editables` write them into their import hooks. */
const MODULE_MAPPING = /'(\w+)'[:,] '([^']+)'/g;

export function worktreeEnvironment(worktree: Worktree): Record<string, string> {
  const env = gitEnvironment(worktree);
  for (const [name, own] of ownSearchFolders(worktree)) env[name] = present([own, process.env[name]]).join(delimiter);
  return env;
}

/** Under it git finds no other repository when the worktree's folder or `.git` file is deleted. */
export function gitEnvironment({ path }: Worktree): Record<string, string> {
  return { GIT_CEILING_DIRECTORIES: ceilings(dirname(path), dirname(dirname(path))), ...excludeEnvironment(path) };
}

/** For each search path that leads into the checkout, its name and the worktree's folders that must come first. */
export function ownSearchFolders(worktree: Worktree): [name: string, folders: string][] {
  return SEARCH_PATHS.flatMap((name) => {
    const own = (process.env[name] ?? "").split(delimiter).flatMap((folder) => counterpartOf(folder, worktree) ?? []);
    if (name === "PYTHONPATH") own.push(...editableInstalls(worktree));
    return own.length > 0 ? [[name, [...new Set(own)].join(delimiter)]] : [];
  });
}

/** The folders from which Python must import, for each package that `pip install -e` tied to the checkout. */
function editableInstalls(worktree: Worktree): string[] {
  try {
    const hooks = installedFiles(worktree).filter((file) => /\.pth$|editable.*\.py$/.test(basename(file)));
    return hooks.map(textOf).flatMap((text) => {
      const folders = text.split(/\r?\n/).map((line) => counterpartOf(line, worktree));
      const modules = Array.from(text.matchAll(MODULE_MAPPING), ([, module = "", source = ""]) =>
        importFolder(module, source.replaceAll("\\\\", "\\"), worktree),
      );
      return present([...folders, ...modules]);
    });
  } catch (error) {
    return logError("reading a Python environment", error) ?? [];
  }
}

/** What lies in the `site-packages` of the active environment, and of those in the checkout. */
function installedFiles({ userRoot, path, cwd }: Worktree): string[] {
  const projects = [userRoot, movedPath(cwd, path, userRoot)];
  const local = projects.flatMap((project) => [".venv", "venv"].map((name) => join(project, name)));
  return [...new Set(present([process.env.VIRTUAL_ENV, process.env.CONDA_PREFIX, ...local]))]
    .flatMap((prefix) => [join(prefix, "lib"), ...entriesOf(join(prefix, "lib"))])
    .flatMap((folder) => entriesOf(join(folder, "site-packages")));
}

/** The folder in which Python finds the worktree's copy of `source` under the name `module`. */
function importFolder(module: string, source: string, worktree: Worktree): string | undefined {
  const place = source.replace(/[\\/]__init__\.py$/, "");
  const own = counterpartOf(place, worktree) ?? counterpartOf(`${place}.py`, worktree);
  if (!own) return undefined;
  if (basename(own, ".py") === module) return dirname(own);
  // The package's folder has another name, which only a link can put right.
  const link = join(worktree.path, "__pycache__", "packages", module);
  mkdirSync(dirname(link), { recursive: true });
  writeFileSync(join(dirname(link), ".gitignore"), "*\n");
  rmSync(link, { force: true });
  symlinkSync(own, link, "junction");
  return dirname(link);
}

/** The worktree's copy of a file or folder of the checkout. */
function counterpartOf(place: string, { root, userRoot, path }: Worktree): string | undefined {
  if (!isAbsolute(place) || !existsSync(place)) return undefined;
  const real = realpathSync(place);
  const checkout = [root, userRoot].find((folder) => isInside(folder, real));
  const own = checkout && movedPath(real, checkout, path);
  return own && existsSync(own) ? own : undefined;
}
