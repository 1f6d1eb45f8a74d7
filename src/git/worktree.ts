// What is known of a worktree, and how one is found.

import { existsSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { CONFIG_DIR_NAME } from "@earendil-works/pi-coding-agent";
import { entriesOf, isCheckout, realPathOf, replaceFile, textOf } from "../files.ts";
import type * as library from "../library.d.ts";
import { logError } from "../log.ts";
import { ancestorsOf, isInside } from "../paths.ts";
import { type Checkout, git, gitDirOf } from "./git.ts";

/** Where the first release made worktrees, below the root of the checkout. */
export const IN_PROJECT_FOLDER = `${CONFIG_DIR_NAME}/worktrees`;
const RECORD_FILE = "subagent.json";

/** What outlasts a run. It is stored in git's own folder for the worktree, and goes with it. */
interface WorktreeRecord {
  /** The root of the checkout that it was made from. */
  root: string;
  /** The user's checkout. It differs from `root` when the worktree was made from another of ours. */
  userRoot: string;
  /** The commit that work in it starts from. */
  base: string;
  /** The branch that the checkout was on when the worktree was made. */
  userBranch?: string;
  /** The names of the lockfiles that it was made with, at any depth. */
  lockfiles?: string[];
  /** A commit that the work conflicted with. It becomes the base once the work contains it. */
  nextBase?: string;
  /** Where version 0.2 kept the size and times of each file that the set-up left and no commit holds. */
  stamps?: Record<string, string>;
  /** True until the set-up has run to its end. */
  needsSetUp?: boolean;
  /** The tip that the last result reported. */
  reported?: string;
  /** The tips of the branches that its children made, by name. */
  ownBranches?: Record<string, string>;
}

export interface Worktree extends library.Worktree, WorktreeRecord {
  gitDir: string;
  /** What the user had when it was made. Absent when it was there already. */
  from?: { head: string; tree: string };
  /** The user's files that it was made without. */
  leftOut?: string[];
  /** The file that marks it as in use by whoever opened it. */
  hold?: string;
}

/** The worktree of ours that the real path `folder` lies in. This runs no git, so every call can ask. */
export function worktreeAt(folder: string): Worktree | undefined {
  const path = ancestorsOf(folder).find(isCheckout) ?? folder;
  const gitDir = gitDirOf(path);
  const worktree = gitDir && readWorktree(path, gitDir);
  return worktree ? { ...worktree, cwd: folder } : undefined;
}

/** Our worktrees in the checkout's repository, from git's records. Their folders may be gone. */
export async function listWorktrees({ root, commonDir }: Checkout): Promise<Worktree[]> {
  const found: Worktree[] = [];
  for (const gitDir of entriesOf(join(commonDir, "worktrees"))) {
    const registered = existsSync(join(gitDir, RECORD_FILE)) && textOf(join(gitDir, "gitdir")).trimEnd();
    if (!registered) continue;
    // A worktree of the first release moves with its project.
    const inProject = join(root, IN_PROJECT_FOLDER, basename(gitDir));
    const path = existsSync(inProject) ? inProject : dirname(resolve(gitDir, registered));
    const linkedTo = gitDirOf(path) ?? gitDir;
    if (!existsSync(linkedTo)) await git(root, ["worktree", "repair", path]);
    // A copy of a project has records of the original's worktrees.
    const worktree = (gitDirOf(path) ?? gitDir) === gitDir && readWorktree(path, gitDir);
    if (worktree) found.push(worktree);
  }
  return found;
}

/** False once the worktree's folder has been deleted, or its link to the repository broken. */
export function isIntact({ path, gitDir }: Worktree): boolean {
  return gitDirOf(path) === gitDir;
}

/** A folder beside the worktree, for files that are no part of it and go with it. */
export function besideOf({ path }: Worktree): string {
  return `${path}.packages`;
}

export function branchFor(path: string): string {
  return `subagent/${basename(path)}`;
}

/** The same worktree with what others have recorded since. */
export function refreshed(worktree: Worktree): Worktree {
  const { root, cwd } = worktree;
  return { ...worktree, ...readWorktree(worktree.path, worktree.gitDir), root, cwd };
}

export function writeRecord(worktree: Worktree): Promise<void> {
  const { gitDir, path, cwd, branch, from, leftOut, hold, ...record } = worktree;
  return replaceFile(join(gitDir, RECORD_FILE), JSON.stringify(record));
}

export function updateRecord(worktree: Worktree, change: Partial<WorktreeRecord>): Promise<void> {
  return writeRecord({ ...refreshed(worktree), ...change });
}

function readWorktree(path: string, gitDir: string): Worktree | undefined {
  try {
    const record: WorktreeRecord | null = JSON.parse(textOf(join(gitDir, RECORD_FILE)) || "null");
    if (!record) return undefined;
    // The first release recorded no root, and a recorded one may have been moved, removed or replaced by a clone.
    const recorded = record.root ? record.userRoot : resolve(path, "../../..");
    const commonDir = realPathOf(resolve(gitDir, "../.."));
    const isOfRepository = (folder: string) =>
      isCheckout(folder) && isInside(commonDir, realPathOf(gitDirOf(folder) ?? join(folder, ".git")));
    const userRoot = isOfRepository(recorded) ? recorded : dirname(commonDir);
    const root = record.root && isOfRepository(record.root) ? record.root : userRoot;
    return { ...record, root, userRoot, path, cwd: path, gitDir, branch: branchFor(path) };
  } catch (error) {
    return logError("reading a worktree's record", error);
  }
}
