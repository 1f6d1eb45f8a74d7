// What is known of a worktree, and how one is found.
import { randomUUID } from "node:crypto";
import { existsSync, readFileSync, statSync } from "node:fs";
import { readdir, rename, writeFile } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { CONFIG_DIR_NAME } from "@earendil-works/pi-coding-agent";
import { logError } from "../log.ts";
import { type Checkout, git } from "./git.ts";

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
  /** A commit that the work conflicted with. It becomes the base once the work contains it. */
  nextBase?: string;
  /** The size and times of each file that the set-up left and no commit holds. */
  stamps?: Record<string, string>;
  /** True until the set-up has run to its end. */
  needsSetUp?: boolean;
  /** The tip that the last result reported. */
  reported?: string;
}

export interface Worktree extends WorktreeRecord {
  path: string;
  /** The folder in it that matches the one it was made from. */
  cwd: string;
  branch: string;
  gitDir: string;
  /** What the user had when it was made. Absent when it was there already. */
  from?: { head: string; tree: string };
  /** The user's files that it was made without. */
  leftOut?: string[];
  /** The file that marks it as in use by whoever opened it. */
  hold?: string;
}

/** Where work was left. */
export interface WorktreeResult {
  path: string;
  branch: string;
  /** A diffstat, or why the worktree stays without one. */
  summary: string;
  /** A shell command that applies all of the work. */
  apply?: string;
  /** One that applies what is new since the last result. */
  applyNew?: string;
  /** Its folder was deleted or cut off from the repository, so work may be missing. */
  damaged?: boolean;
}

/** The worktree of ours that the real path `folder` lies in. This runs no git, so every call can ask. */
export function worktreeAt(folder: string): Worktree | undefined {
  let path = folder;
  while (!existsSync(join(path, ".git")) && path !== dirname(path)) path = dirname(path);
  const gitDir = gitDirOf(path);
  const worktree = gitDir && readWorktree(path, gitDir);
  return worktree ? { ...worktree, cwd: folder } : undefined;
}

/** Our worktrees in the checkout's repository, from git's records. Their folders may be gone. */
export async function listWorktrees({ root, commonDir }: Checkout): Promise<Worktree[]> {
  const records = join(commonDir, "worktrees");
  const found: Worktree[] = [];
  for (const name of existsSync(records) ? await readdir(records) : []) {
    const gitDir = join(records, name);
    const registered = existsSync(join(gitDir, RECORD_FILE)) && readLine(join(gitDir, "gitdir"));
    if (!registered) continue;
    // A worktree of the first release moves with its project.
    const inProject = join(root, IN_PROJECT_FOLDER, name);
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

/** The folder that the `.git` file of a linked worktree points at. */
export function gitDirOf(path: string): string | undefined {
  const target = /^gitdir: (.*)/.exec(readLine(join(path, ".git")) ?? "")?.[1];
  return target && resolve(path, target);
}

export function branchFor(path: string): string {
  return `subagent/${basename(path)}`;
}

/** The same worktree with what others have recorded since. */
export function refreshed(worktree: Worktree): Worktree {
  const { root, cwd } = worktree;
  return { ...worktree, ...readWorktree(worktree.path, worktree.gitDir), root, cwd };
}

export async function writeRecord(worktree: Worktree): Promise<void> {
  const { root, userRoot, base, nextBase, stamps, needsSetUp, reported } = worktree;
  const file = join(worktree.gitDir, RECORD_FILE);
  const draft = `${file}.${randomUUID()}`;
  await writeFile(draft, JSON.stringify({ root, userRoot, base, nextBase, stamps, needsSetUp, reported }));
  await rename(draft, file);
}

function readWorktree(path: string, gitDir: string): Worktree | undefined {
  try {
    const record: WorktreeRecord | null = JSON.parse(readLine(join(gitDir, RECORD_FILE)) ?? "null");
    if (!record) return undefined;
    // The first release recorded no root, and a recorded one may have been moved or removed.
    const inProjectRoot = record.root ? undefined : resolve(path, "../../..");
    const isCheckout = (folder?: string) => folder !== undefined && existsSync(join(folder, ".git"));
    const userRoot = [record.userRoot, inProjectRoot].find(isCheckout) ?? resolve(gitDir, "../../..");
    const root = isCheckout(record.root) ? record.root : userRoot;
    return { ...record, root, userRoot, path, cwd: path, gitDir, branch: branchFor(path) };
  } catch (error) {
    return logError("reading a worktree's record", error);
  }
}

function readLine(file: string): string | undefined {
  return existsSync(file) && statSync(file).isFile() ? readFileSync(file, "utf8").trimEnd() : undefined;
}
