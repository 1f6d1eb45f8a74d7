// The branches that a child made. All worktrees share their branches, so these would otherwise stay with the user.

import { appendFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { replaceFile, textOf } from "../files.ts";
import { currentBranch, git, gitDirOf, gitMaybe } from "./git.ts";
import { refreshed, updateRecord, type Worktree, worktreeAt } from "./worktree.ts";

/** The repository's branches as they were when the worktree's present use began. */
const BEFORE_FILE = "subagent-branches.json";
const ANNOUNCED_FILE = "subagent-new-branches";

/** Tips by branch name. */
type Branches = Record<string, string>;

export async function noteBranches({ root, gitDir }: Worktree): Promise<void> {
  const file = join(gitDir, BEFORE_FILE);
  if (!textOf(file)) await replaceFile(file, JSON.stringify(await listBranches(root)));
}

/** Adds to the worktree's record the branches that were made in it since `noteBranches`. */
export async function recordOwnBranches(worktree: Worktree): Promise<void> {
  const { root, gitDir, ownBranches: known = {} } = refreshed(worktree);
  const before = readBefore(worktree);
  if (!before) return;
  const ownBranches: Branches = {};
  for (const [name, tip] of Object.entries(await listBranches(root))) {
    // One that moved between two runs has been taken over by the user.
    const isOwn = Object.hasOwn(before, name) ? known[name] === before[name] : await wasMadeIn(worktree, name);
    if (isOwn) ownBranches[name] = tip;
  }
  if (JSON.stringify(ownBranches) !== JSON.stringify(known)) await updateRecord(worktree, { ownBranches });
  for (const file of [BEFORE_FILE, ANNOUNCED_FILE]) await rm(join(gitDir, file), { force: true });
}

/** The child's branches that nobody has moved or checked out since. Without `withWork`, only those that `tip` contains. */
export async function removableBranches(worktree: Worktree, tip: string, withWork: boolean): Promise<string[]> {
  const { root, branch, ownBranches = {} } = refreshed(worktree);
  if (!withWork && Object.keys(ownBranches).length === 0) return [];
  const format = "--format=%(refname:lstrip=2) %(objectname) %(worktreepath)";
  const listed = await git(root, ["for-each-ref", format, ...(withWork ? [] : [`--merged=${tip}`]), "refs/heads"]);
  return listed.split("\n").flatMap((line) => {
    const [name = "", id, checkout] = line.split(" ");
    return !checkout && id && (ownBranches[name] === id || name === sideBranchOf(branch, id)) ? name : [];
  });
}

/** Whether a branch of that name is there, and no child made it in the worktree at `path`. */
export async function isOthersBranch(path: string, name: string): Promise<boolean> {
  const worktree = worktreeAt(path);
  if (!worktree || name === worktree.branch || Object.hasOwn(worktree.ownBranches ?? {}, name)) return false;
  if (!(await gitMaybe(path, ["rev-parse", "--verify", "--quiet", `refs/heads/${name}`]))) return false;
  return Object.hasOwn(readBefore(worktree) ?? {}, name) || !(await wasMadeIn(worktree, name));
}

function readBefore({ gitDir }: Worktree): Branches | undefined {
  return JSON.parse(textOf(join(gitDir, BEFORE_FILE)) || "null") ?? undefined;
}

/** The name that a commit gets which the child left without a branch. */
export function sideBranchOf(branch: string, commit: string): string {
  return `${branch}-side-${commit.slice(0, 7)}`;
}

async function listBranches(root: string): Promise<Branches> {
  const listed = await git(root, ["for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads"]);
  const lines = listed.split("\n").filter((line) => line && !line.startsWith("subagent/"));
  return Object.fromEntries(lines.map((line) => line.split(" ")));
}

/** The child's guard calls this before a command that makes a branch, since git does not log where that was run. */
export async function announceBranch(path: string, name: string): Promise<void> {
  const gitDir = gitDirOf(path);
  const isTaken = await gitMaybe(path, ["rev-parse", "--verify", "--quiet", `refs/heads/${name}`]);
  if (gitDir && !isTaken) appendFileSync(join(gitDir, ANNOUNCED_FILE), `${name}\n`);
}

/** The user and other children make branches at the same time, so a new one is not enough. */
async function wasMadeIn({ path, branch, gitDir }: Worktree, name: string): Promise<boolean> {
  if (textOf(join(gitDir, ANNOUNCED_FILE)).split("\n").includes(name)) return true;
  const [own, moves] = await Promise.all([readLog(path, `refs/heads/${name}`), readLog(path, "HEAD")]);
  const [first] = own;
  if (!first) return false;
  const isRenamed = own.some(({ reason }) => reason.startsWith(`Branch: renamed refs/heads/${branch} to`));
  if (isRenamed) return (await currentBranch(path)) === name;
  const switches = moves.filter(({ reason }) => reason.startsWith("checkout: ") && reason.endsWith(` to ${name}`));
  return switches.some(({ time }) => Math.abs(time - first.time) <= 1);
}

/** Oldest first. Times are in seconds. */
async function readLog(path: string, ref: string) {
  const format = ["--no-show-signature", "--date=unix", "--format=%gd %gs"];
  const log = (await gitMaybe(path, ["log", "--walk-reflogs", ...format, ref, "--"])) ?? "";
  const entries = Array.from(log.matchAll(/^\S*@\{(\d+)\} ?(.*)/gm));
  return entries.map(([, time, reason = ""]) => ({ time: Number(time), reason })).reverse();
}
