// Merges a worktree's work into the files of the checkout, and leaves its index and HEAD alone.

import { existsSync, lstatSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { shellWord } from "../shell.ts";
import { nameSome } from "../text.ts";
import { changedFiles, checkoutAt, git } from "./git.ts";
import type { SavedWork } from "./save.ts";
import { commitTree, mergeTrees, stageVisibleFiles, withIndexCopy } from "./snapshot.ts";
import { changedGitlinks, changes } from "./stage.ts";
import { updateRecord, type Worktree } from "./worktree.ts";

/** Throws when the file at `path` may not be changed. */
export type FileCheck = (path: string) => Promise<void>;

/** Returns the files that changed. Throws, with nothing changed, when the work conflicts with the checkout's files. */
export async function applyWork(worktree: Worktree, { start, tip }: SavedWork, checkFile?: FileCheck) {
  const { root, path } = worktree;
  if (tip === start) return [];
  const checkout = await checkoutAt(root);
  if (!checkout) throw refusal(`${root} is no git checkout with a commit.`);
  return withIndexCopy(checkout, async (options) => {
    const { tree } = await stageVisibleFiles(root, options);
    const ours = await commitTree(root, tree, [start], "The files of the main checkout");
    const merged = await mergeTrees(root, ours, tip);
    if (!merged.isClean) {
      await updateRecord(worktree, { nextBase: ours });
      const merge = `git -C ${shellWord(path)} merge ${ours.slice(0, 12)}`;
      const advice = `Run \`${merge}\` or have the agent do so, resolve the conflicts there, and apply again.`;
      throw refusal(`the work conflicts with the checkout in: ${nameSome(merged.conflicts)}. ${advice}`);
    }
    const changed = await changedFiles(root, ["diff-tree", "-r", tree, merged.tree]);
    const filesWith = (letter: string) => changed.flatMap(({ path, status }) => (status.endsWith(letter) ? path : []));
    const deleted = new Set(filesWith("D"));
    // Git would overwrite ignored files without a word.
    const obstacles = new Set(filesWith("A").flatMap((file) => obstaclesTo(root, file)));
    const inTheWay = [...obstacles].filter((file) => !deleted.has(file));
    const advice = "Move those away, and apply again.";
    if (inTheWay.length > 0) throw refusal(`the work would overwrite: ${nameSome(inTheWay)}. ${advice}`);
    for (const file of changed) await checkFile?.(join(root, file.path));
    const update = ["read-tree", "-m", "-u", "--no-sparse-checkout", "--no-recurse-submodules", tree, merged.tree];
    await git(root, update, options);
    return changed.map((file) => file.path);
  });
}

const refusal = (cause: string) => new Error(`Nothing was applied, because ${cause}`);

/** The files that stand where `file`, or a folder above it, is to be made. */
function obstaclesTo(root: string, file: string): string[] {
  let place = "";
  for (const name of file.split("/")) {
    place = place ? `${place}/${name}` : name;
    const stats = lstatSync(join(root, place), { throwIfNoEntry: false });
    if (!stats) return [];
    if (!stats.isDirectory()) return [place];
  }
  return readdirSync(join(root, file)).flatMap((name) => obstaclesTo(root, `${file}/${name}`));
}

/** The submodules with changes or new commits, which a merge of files cannot carry over. */
export async function changedSubmodules({ root, path }: Worktree, { start, tip }: SavedWork): Promise<string[]> {
  const moved = await changedGitlinks(root, ["diff-tree", "-r", start, tip]);
  // All else has been committed by now.
  const status = existsSync(join(path, ".gitmodules")) ? await changes(path) : "";
  return [...new Set([...moved, ...status.split("\n").flatMap((line) => line.slice(3) || [])])];
}
