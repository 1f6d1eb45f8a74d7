// Keeps a unit's validation on the unit's own files and packages.

import { existsSync } from "node:fs";
import { basename, dirname, isAbsolute, join, relative } from "node:path";
import { realPathOf } from "../files.ts";
import type { Checkout } from "../git/git.ts";
import { activeLayer, type Place, pythonOf } from "../git/packages/environments.ts";
import { findTrespass, isAmongPackages } from "../guest/checkout-guard.ts";
import { isInside, movedPath } from "../paths.ts";
import { commandLine, type UnitSpec } from "./units.ts";

/** The worktree's own program for one that is named by its path among the user's packages. Any other stays as it is. */
export function ownProgram(program: string, worktree: Place): string {
  if (!isAbsolute(program)) return program;
  const { root, path } = worktree;
  const real = join(realPathOf(dirname(program)), basename(program));
  const layer = activeLayer(worktree);
  if (layer && isInside(realPathOf(layer.source), real)) {
    const own = movedPath(real, realPathOf(layer.source), layer.path);
    // A conda environment also has programs that have nothing to do with Python.
    return pythonOf(layer.path) && !existsSync(own) ? program : own;
  }
  const isPackage = isInside(root, real) && isAmongPackages({ checkout: root, path: relative(root, real) });
  return isPackage ? movedPath(real, root, path) : program;
}

/** A command that names the user's checkout would check, or change, their files and not the unit's. */
export async function refuseTrespass(specs: UnitSpec[], { root, prefix }: Checkout, worktreesFolder: string) {
  // No unit has its worktree yet, so a made-up one stands for them.
  const path = join(worktreesFolder, "project", "unit");
  const place = { root, path, cwd: join(path, prefix), gitDir: path };
  const boundary = { worktree: path, userRoot: root, checkouts: [root], layer: activeLayer(place) };
  for (const [index, { validation }] of specs.entries()) {
    const lines = validation.map((each) => commandLine({ ...each, command: ownProgram(each.command, place) }));
    const trespass = await findTrespass(lines.join("\n"), place.cwd, boundary);
    if (!trespass) continue;
    const advice = `write "${relative(place.cwd, trespass.own) || "."}", since it runs in the unit's worktree`;
    throw new Error(`Unit ${index + 1}: its validation names ${trespass.place} in the user's checkout; ${advice}.`);
  }
}
