// The user's Python environments, and where in a worktree the layer over each one lies.

import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { isFile, realPathOf, textOf } from "../../files.ts";
import { isInside, movedPath } from "../../paths.ts";
import { present } from "../../text.ts";
import type { Worktree } from "../worktree.ts";

export const BIN = process.platform === "win32" ? "Scripts" : "bin";
const LOCAL_NAMES = [".venv", "venv"];
const SPARE_NAME = ".subagent-venv";

/** A virtual environment in a worktree that has the packages of `source`, and takes new ones itself. */
export interface Layer {
  source: string;
  path: string;
}

export type Place = Pick<Worktree, "root" | "path" | "cwd" | "gitDir">;

/** The layer that a worktree's commands use: over the active environment, or else over the project's. */
export function activeLayer(worktree: Place): Layer | undefined {
  const { root, path, cwd } = worktree;
  const { VIRTUAL_ENV: active, CONDA_PREFIX: conda, CONDA_DEFAULT_ENV: condaName } = process.env;
  const overActive = (source?: string) => (source && pythonOf(source) ? layerOverActive(worktree, source) : undefined);
  const local = [movedPath(cwd, path, root), root].flatMap((folder) => LOCAL_NAMES.map((name) => join(folder, name)));
  return (
    overActive(active) ??
    // Conda activates its base environment in every shell, so that one says nothing about the project.
    overActive(condaName === "base" ? undefined : conda) ??
    local.map((source) => layerInPlace(worktree, source)).find(Boolean) ??
    overActive(conda)
  );
}

/** The layer for a virtual environment of the checkout, at the same place. One that git tracks gets none. */
export function layerInPlace(worktree: Place, source: string): Layer | undefined {
  const path = movedPath(source, worktree.root, worktree.path);
  const isUsable = isInside(worktree.root, source) && isVirtualEnvironment(source) && pythonOf(source);
  return isUsable && isFree(worktree, path) ? { source, path } : undefined;
}

function layerOverActive(worktree: Place, given: string): Layer | undefined {
  const source = realPathOf(resolve(given));
  const linked = LOCAL_NAMES.map((name) => join(worktree.root, name)).find((each) => realPathOf(each) === source);
  const names = present([!existsSync(join(worktree.root, ".venv")) && ".venv", SPARE_NAME]);
  const path = names.map((name) => join(worktree.path, name)).find((each) => isFree(worktree, each));
  return layerInPlace(worktree, linked ?? source) ?? (path ? { source, path } : undefined);
}

/** Lists the layers that have been made, a path a line. */
export function layersFileOf({ gitDir }: Place): string {
  return join(gitDir, "subagent-layers");
}

function isFree(worktree: Place, path: string): boolean {
  return !existsSync(path) || textOf(layersFileOf(worktree)).split("\n").includes(path);
}

export function isVirtualEnvironment(folder: string): boolean {
  return isFile(join(folder, "pyvenv.cfg"));
}

/** Absent for a folder that is no environment, or whose interpreter is gone. */
export function pythonOf(environment: string): string | undefined {
  const places = process.platform === "win32" ? ["Scripts/python.exe", "python.exe"] : ["bin/python"];
  return places.map((place) => join(environment, place)).find(isFile);
}
