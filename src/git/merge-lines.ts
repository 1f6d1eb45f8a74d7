// Merges that go further than git's, which takes changes to neighbouring lines for a conflict.

import { git, type Repository } from "./git.ts";
import { applyBoth, hunksOf } from "./hunks.ts";
import { byPath, type Change, diffTrees, editTree, isRegularFile, mergeTrees } from "./trees.ts";

/**
 * Like `mergeTrees`, but two changes conflict only if they are to the same lines, and not if the user and the child have
 * each appended to a file. With `theirsWins`, nothing does.
 */
export async function mergeAdjacent(repo: Repository, base: string, ours: string, theirs: string, theirsWins = false) {
  const { root } = repo;
  const merged = await mergeTrees(root, base, ours, theirs);
  if (merged.isClean) return merged;
  const sides = await Promise.all([ours, theirs].map((side) => diffTrees(root, base, side).then(byPath)));
  const resolved: Change[] = [];
  const conflicts: string[] = [];
  for (const path of merged.conflicts) {
    const [our, their] = sides.map((side) => side.get(path));
    const after = our && their && (await mergeLines(root, our, their, theirsWins));
    if (after) resolved.push({ path, after });
    else if (theirsWins && their) resolved.push({ ...their, before: our?.after ?? their.before });
    else conflicts.push(path);
  }
  // Git names no file for a conflict between the renames of a folder.
  if (merged.conflicts.length === 0) conflicts.push(".");
  return { tree: await editTree(repo, merged.tree, resolved), conflicts };
}

async function mergeLines(root: string, ours: Change, theirs: Change, theirsWins: boolean) {
  const { before } = ours;
  if (!isRegularFile(before) || !isRegularFile(ours.after) || !isRegularFile(theirs.after)) return undefined;
  const [ourHunks = [], theirHunks = []] = await hunksOf(root, [ours, theirs]);
  if (ourHunks.length === 0 || theirHunks.length === 0) return undefined;
  const kept = theirsWins ? ourHunks.filter((hunk) => applyBoth("", [hunk], theirHunks) !== undefined) : ourHunks;
  const input = applyBoth(await git(root, ["cat-file", "blob", before.id], { raw: true }), kept, theirHunks);
  if (input === undefined) return undefined;
  const id = (await git(root, ["hash-object", "-w", "--stdin"], { input, raw: true })).trim();
  return { id, mode: theirs.after.mode === before.mode ? ours.after.mode : theirs.after.mode };
}
