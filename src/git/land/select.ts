// Which of a worktree's changes a landing takes.

import { isAbsolute, posix, relative, resolve, sep } from "node:path";
import { realPathOf } from "../../files.ts";
import { isInside } from "../../paths.ts";
import { clip, nameSome } from "../../text.ts";
import { forEachInSlices } from "../../waiting.ts";
import { type Change, isSubmodule, nameOf, placeOf } from "../trees.ts";
import type { Worktree } from "../worktree.ts";
import { foldersAbove, statsOf } from "./plan.ts";

export interface Selection {
  /** Files or folders. They start from the repository's root or, if nothing there fits, from `cwd`. */
  paths?: string[];
  cwd?: string;
}

/** Throws when one of the paths has no change, since the caller would take it for applied. */
export function selectChanges(worktree: Worktree, changes: Change[], { paths, cwd }: Selection): Change[] {
  if (!paths) return changes;
  if (paths.length === 0) throw new Error('"paths" is empty; name files or folders, or leave it out.');
  const namesOf = (change: Change) => ["", ...foldersAbove(nameOf(change)), nameOf(change)];
  const known = new Set(changes.flatMap(namesOf));
  const wanted = new Set<string>();
  for (const path of paths) {
    const name = path.trim() ? spellingsOf(worktree, path, cwd).find((each) => known.has(each)) : undefined;
    if (name === undefined) {
      const changed = nameSome(changes.map(nameOf), 20) || "no file";
      throw new Error(`The work changes nothing at ${JSON.stringify(clip(path, 200))}; it changes ${changed}.`);
    }
    wanted.add(name);
  }
  const chosen = changes.filter((change) => namesOf(change).some((name) => wanted.has(name)));
  // A file cannot be made below another, so the deletion of that one comes along.
  const folders = new Set(chosen.flatMap(({ path, after }) => (after ? foldersAbove(path) : [])));
  const isChosen = new Set(chosen);
  return changes.filter((change) => isChosen.has(change) || folders.has(change.path));
}

function spellingsOf({ root, path: worktree }: Worktree, path: string, cwd = root): string[] {
  const places = isAbsolute(path) ? [path, realPathOf(path)] : [resolve(root, path), resolve(realPathOf(cwd), path)];
  return places.flatMap((place) => {
    const top = [worktree, root].find((folder) => isInside(folder, place));
    return top ? relative(top, place).replaceAll(sep, posix.sep) : [];
  });
}

/** Leaves out the deletions of files that the child only took out of git, as to ignore them. The user keeps those. */
export async function withoutUntracking(worktree: string, changes: Change[]): Promise<Change[]> {
  // Another letter case may name the same file, and one that is reached only through a link has moved.
  const written = new Set(changes.flatMap(({ path, after }) => (after ? path.toLowerCase() : [])));
  const isStillThere = (path: string) =>
    ![...foldersAbove(path), path].some((each) => written.has(each.toLowerCase())) &&
    statsOf(placeOf(worktree, path))?.isDirectory() === false;
  const kept: Change[] = [];
  await forEachInSlices(changes, (change) => {
    if (change.after || !isStillThere(change.path)) kept.push(change);
  });
  return kept;
}

export function touchesSubmodule({ before, after }: Change): boolean {
  return isSubmodule(before) || isSubmodule(after);
}
