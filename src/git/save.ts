// Puts all that a child did in a worktree on a branch, wherever it left it.

import { existsSync } from "node:fs";
import { devNull } from "node:os";
import { join } from "node:path";
import { SUBJECTS, startOf } from "./base.ts";
import { checkResolved } from "./conflicts.ts";
import { currentBranch, git, gitMaybe, headOf, isAncestor, tipOf } from "./git.ts";
import { recordOwnBranches, sideBranchOf } from "./own-branches.ts";
import { commitsSwitchedFrom, foreignBase, madeCommit } from "./reflog.ts";
import { changes, needsStaging, stageForCommit } from "./stage.ts";
import { shareSubmoduleCommits } from "./submodule-clones.ts";
import { commitTree, mergeCommits, OWN_IDENTITY } from "./trees.ts";
import { unsavedWork } from "./unsaved.ts";
import { isIntact, refreshed, type Worktree } from "./worktree.ts";

const MESSAGE = SUBJECTS.leftOver;
const UNCHECKED = { config: [...OWN_IDENTITY, `core.hooksPath=${devNull}`, "maintenance.auto=false"] };

export interface SavedWork {
  /** The work is the difference between these two commits. */
  start: string;
  tip: string;
  /** Branches with commits of the child's that `tip` does not have. */
  otherBranches: string[];
  /** The branches that the user's submodules have just been given for the child's commits there. */
  submoduleBranches: string[];
  /** Another branch, perhaps the user's, that the child ended on and had committed on. */
  movedBranch?: string;
  /** The files and folders with work that no commit holds. */
  unsaved: string[];
}

/**
 * Leaves the worktree on its branch with nothing uncommitted. When its folder is gone, only the branch counts.
 * A merge with open conflicts throws, unless the work is only saved for the trash.
 */
export async function saveWork(worktree: Worktree, isForTrash: boolean): Promise<SavedWork> {
  const { root, path, branch } = worktree;
  if (!isIntact(worktree)) {
    const tip = await tipOf(root, branch);
    const submoduleBranches = await shareSubmoduleCommits(worktree.gitDir);
    return { ...noWork(await startOf(worktree, tip)), tip, submoduleBranches };
  }
  const [status, unsaved, head, checkedOut, abandoned, submoduleBranches] = await Promise.all([
    changes(path),
    unsavedWork(worktree),
    headOf(path),
    currentBranch(path),
    commitsSwitchedFrom(path),
    shareSubmoduleCommits(worktree.gitDir),
    recordOwnBranches(worktree),
  ]);
  const isOnBranch = checkedOut === branch;
  // What a rebase stopped at goes on a side branch, and so is never applied.
  const mayConflict = /^(U.|.U|AA) /m.test(status) || refreshed(worktree).nextBase;
  if (mayConflict && !isRebasing(worktree) && !isForTrash) await checkResolved(worktree);
  const hasMovedAnother = !isOnBranch && checkedOut && (await madeCommit(path, head));
  const isCollected = !status && isOnBranch && !(await needsStaging(worktree, head));
  const tip = isCollected ? head : await collectOnBranch(worktree, head, isOnBranch);
  const [start, otherBranches] = await Promise.all([
    startOf(worktree, tip),
    branchAbandonedCommits(worktree, tip, abandoned),
  ]);
  return {
    start,
    tip,
    otherBranches,
    submoduleBranches,
    movedBranch: hasMovedAnother ? checkedOut : undefined,
    unsaved: isCollected ? unsaved : await unsavedWork(worktree),
  };
}

export function noWork(commit: string): SavedWork {
  return { start: commit, tip: commit, otherBranches: [], submoduleBranches: [], unsaved: [] };
}

export function hasWork({ start, tip, otherBranches, submoduleBranches, unsaved }: SavedWork): boolean {
  return tip !== start || [otherBranches, submoduleBranches, unsaved].some(({ length }) => length > 0);
}

export function isRebasing({ gitDir }: Worktree): boolean {
  return existsSync(join(gitDir, "rebase-merge")) || existsSync(join(gitDir, "rebase-apply"));
}

/** The child may have checked out a branch of the user's, which must not get our commit. */
export async function detachHead(path: string, head: string): Promise<void> {
  await git(path, ["update-ref", "--no-deref", "HEAD", head]);
}

/** Returns the new tip of the worktree's branch. */
async function collectOnBranch(worktree: Worktree, head: string, isOnBranch: boolean): Promise<string> {
  const { path, branch } = worktree;
  if (!isOnBranch) await detachHead(path, head);
  if (await stageForCommit(worktree)) await git(path, ["commit", "--quiet", "--no-gpg-sign", "-m", MESSAGE], UNCHECKED);
  const latest = await headOf(path);
  if (isOnBranch) return latest;

  const onBranch = (await gitMaybe(path, ["rev-parse", "--verify", `refs/heads/${branch}`])) ?? latest;
  const foreign = await foreignBase(path, onBranch);
  const combined = () => (foreign ? transplant(path, foreign, latest, onBranch) : combine(path, latest, onBranch));
  const tip = isRebasing(worktree) ? onBranch : await combined();
  for (const commit of [latest, onBranch].filter((each) => each !== worktree.base && each !== foreign)) {
    if (!(await isAncestor(path, commit, tip))) await branchOff(worktree, commit);
  }
  if (isRebasing(worktree)) await git(path, ["rebase", "--quit"]);
  const checkOut = ["checkout", "--quiet", "--no-overwrite-ignore", "--no-recurse-submodules", "-B", branch, tip];
  await git(path, checkOut, UNCHECKED);
  return tip;
}

/** A commit with the changes of both, or `one` when they conflict. */
async function combine(path: string, one: string, other: string): Promise<string> {
  const common = await gitMaybe(path, ["merge-base", one, other]);
  if (common === other) return one;
  if (common === one) return other;
  const merged = common ? await mergeCommits(path, one, other) : undefined;
  return merged?.isClean ? commitTree(path, merged.tree, [one, other], MESSAGE) : one;
}

/** A commit that adds to `onto` only what changed from `foreign` to `latest`, or `onto` itself when that conflicts. */
async function transplant(path: string, foreign: string, latest: string, onto: string): Promise<string> {
  if (latest === foreign) return onto;
  const merged = await mergeCommits(path, await commitTree(path, `${onto}^{tree}`, [foreign], MESSAGE), latest);
  return merged.isClean ? commitTree(path, merged.tree, [onto], MESSAGE) : onto;
}

/** Names the branches of the commits that the child made and then switched away from. One without a branch gets one. */
async function branchAbandonedCommits(worktree: Worktree, tip: string, abandoned: string[]): Promise<string[]> {
  const { path, branch } = worktree;
  const names = new Set<string>();
  for (const commit of abandoned) {
    if (await isAncestor(path, commit, tip)) continue;
    const holders = ["for-each-ref", "--count=1", "--format=%(refname:short)", "--contains", commit, "refs/heads"];
    names.add((await git(path, holders)) || (await branchOff(worktree, commit)));
  }
  const earlier = await git(path, ["for-each-ref", "--format=%(refname:short)", `refs/heads/${branch}-side-*`]);
  return [...new Set([...names, ...earlier.split("\n").filter(Boolean)])];
}

async function branchOff({ path, branch }: Worktree, commit: string): Promise<string> {
  const name = sideBranchOf(branch, commit);
  await git(path, ["update-ref", `refs/heads/${name}`, commit]);
  return name;
}
