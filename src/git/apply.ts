// Merges a worktree's work into the files of the checkout, and leaves its index and HEAD alone.

import { existsSync, lstatSync, readdirSync } from "node:fs";
import { cp } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { isFile, isLink, realPathOf } from "../files.ts";
import { shellWord } from "../shell.ts";
import { nameSome } from "../text.ts";
import { createTrashEntry } from "../trash.ts";
import { changedFiles, checkoutAt, git } from "./git.ts";
import type { SavedWork } from "./save.ts";
import { commitTree, listFiltered, mergeTrees, stageVisibleFiles, withIndexCopy } from "./snapshot.ts";
import { changedGitlinks, changes } from "./stage.ts";
import { updateRecord, type Worktree } from "./worktree.ts";

/** Throws when the file at `path` may not be changed. */
export type FileCheck = (path: string) => Promise<void>;

/** Throws, with nothing changed, when the work conflicts with the checkout's files. */
export async function applyWork(
  agentDir: string,
  worktree: Worktree,
  { start, tip }: SavedWork,
  checkFile?: FileCheck,
) {
  const { root, path } = worktree;
  if (tip === start) return { applied: [] };
  const checkout = await checkoutAt(root);
  if (!checkout) throw refusal(`${root} is no git checkout with a commit.`);
  return withIndexCopy(checkout, async (options) => {
    const [{ tree }, filtered] = await Promise.all([stageVisibleFiles(root, options), listFiltered(root)]);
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

    // A file that the child only took out of git, to ignore it, stays. Another letter case may name the same file.
    const added = new Set(filesWith("A").map((file) => file.toLowerCase()));
    const staying = new Set(
      [...deleted].filter((file) => isStillThere(join(path, file)) && !added.has(file.toLowerCase())),
    );
    const applied = changed.flatMap((file) => (staying.has(file.path) ? [] : file.path));
    for (const file of applied) await checkFile?.(join(root, file));
    if (staying.size > 0) await git(root, ["update-index", "--force-remove", "--", ...staying], options);
    const before = staying.size > 0 ? await git(root, ["write-tree"], options) : tree;

    const originals = await keepOriginals(agentDir, root, applied, filtered);
    const update = ["read-tree", "-m", "-u", "--no-sparse-checkout", "--no-recurse-submodules", before, merged.tree];
    await git(root, update, options);
    return { applied, originals };
  });
}

/** Copies to the trash those of the user's `files` that git holds only a part of, and returns the place. */
export async function keepOriginals(agentDir: string, root: string, files: string[], filtered: Set<string>) {
  const partlyInGit = files.filter((file) => filtered.has(file) && isFile(join(root, file)));
  if (partlyInGit.length === 0) return undefined;
  const folder = await createTrashEntry(agentDir, basename(root));
  for (const file of partlyInGit) await cp(join(root, file), join(folder, file));
  return folder;
}

/** A file that is reached only through a link to another folder has moved. */
function isStillThere(place: string): boolean {
  return (isLink(place) || isFile(place)) && realPathOf(dirname(place)) === dirname(place);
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
