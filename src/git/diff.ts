// A worktree's work as people read it. Nothing here changes the worktree.

import { ignoreError } from "../log.ts";
import { startOf } from "./base.ts";
import { checkoutAt, git, gitMaybe, tipOf } from "./git.ts";
import { type Selection, selectChanges } from "./land/select.ts";
import { visibleFiles } from "./snapshot.ts";
import { diffTrees, editTree } from "./trees.ts";
import { isIntact, type Worktree } from "./worktree.ts";

/** The size of the work on its branch, such as "2 files changed, 5 insertions(+)". */
export async function shortStatOf(worktree: Worktree): Promise<string> {
  const { root, branch } = worktree;
  const tip = await gitMaybe(root, ["rev-parse", "--verify", `refs/heads/${branch}`]);
  const start = tip && (await startOf(worktree, tip).catch(ignoreError("measuring a worktree's work")));
  return start ? (await git(root, ["diff-tree", "-r", "-M", "--shortstat", start, tip])).trim() : "";
}

/** Its work as a patch, uncommitted files included. */
export async function patchOf(agentDir: string, worktree: Worktree, selection: Selection): Promise<string> {
  const { root, path, branch } = worktree;
  const checkout = isIntact(worktree) ? await checkoutAt(path) : undefined;
  const head = checkout?.head ?? (await tipOf(root, branch));
  const start = await startOf(worktree, head);
  let tree = checkout ? (await visibleFiles(agentDir, checkout)).tree : head;
  if (selection.paths) {
    const selected = selectChanges(worktree, await diffTrees(root, start, tree), selection);
    tree = await editTree({ root, agentDir }, start, selected);
  }
  return git(root, ["diff-tree", "-p", "-M", "--stat", start, tree]);
}
