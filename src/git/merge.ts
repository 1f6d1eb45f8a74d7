import { git, gitMaybe, isAncestor } from "./git.ts";
import { changes, type Worktree } from "./worktree.ts";

export async function currentBranch(cwd: string): Promise<string | undefined> {
  return (await gitMaybe(cwd, ["symbolic-ref", "--quiet", "HEAD"]))?.replace(/^refs\/heads\//, "");
}

export function tipOf(cwd: string, branch: string): Promise<string> {
  return git(cwd, ["rev-parse", "--verify", `refs/heads/${branch}`]);
}

/** Brings commits that were made off the worktree's branch onto it. Returns why its work is not fit to merge. */
export async function attachHeadToBranch({ path, branch }: Worktree): Promise<string | undefined> {
  const uncommitted = await changes(path);
  if (uncommitted) return `Changes were left uncommitted:\n${uncommitted}`;
  if ((await currentBranch(path)) === branch) return undefined;
  if (!(await isAncestor(path, `refs/heads/${branch}`, "HEAD"))) return `HEAD has diverged from the branch ${branch}.`;
  await git(path, ["update-ref", `refs/heads/${branch}`, "HEAD"]);
  await git(path, ["symbolic-ref", "HEAD", `refs/heads/${branch}`]);
  return undefined;
}

/** Replays the worktree's own commits on `onto` and returns the new tip. On failure it is left as it was. */
export async function rebase({ path, branch, base }: Worktree, onto: string): Promise<string> {
  if (onto === base && (await isAncestor(path, onto, "HEAD"))) return tipOf(path, branch);
  const config = ["rebase.updateRefs=false", "rebase.autoSquash=false", "rerere.enabled=false"];
  if (!(await gitMaybe(path, ["var", "GIT_COMMITTER_IDENT"]))) {
    config.push(...(await git(path, ["log", "-1", "--format=user.name=%cn%nuser.email=%ce"])).split("\n"));
  }
  try {
    // Naming the old base keeps out commits that the user has since dropped from their branch.
    await git(path, [...config.flatMap((entry) => ["-c", entry]), "rebase", "--quiet", "--onto", onto, base]);
  } catch (error) {
    const conflicts = await gitMaybe(path, ["-c", "core.quotePath=false", "diff", "--name-only", "--diff-filter=U"]);
    await gitMaybe(path, ["rebase", "--abort"]);
    throw conflicts ? new Error(`Its rebase conflicts in: ${conflicts.split("\n").join(", ")}`) : error;
  }
  return tipOf(path, branch);
}

/** Moves `branch` from `from` to exactly `to`. False when it is no longer at `from`. */
export async function fastForward(root: string, branch: string, from: string, to: string): Promise<boolean> {
  const checkedOut = (await currentBranch(root)) === branch;
  if ((await tipOf(root, branch)) !== from) return false;
  if (from === to) return true;
  // By default a merge overwrites ignored files, and may be configured to stash the user's edits or to squash.
  const merge = ["merge", "--quiet", "--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore", to];
  // Unlike update-ref, fetch refuses a branch that another worktree has checked out.
  const fetch = [
    "fetch",
    "--quiet",
    "--no-write-fetch-head",
    "--no-recurse-submodules",
    ".",
    `${to}:refs/heads/${branch}`,
  ];
  await git(root, checkedOut ? merge : fetch);
  return true;
}
