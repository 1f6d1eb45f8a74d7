// The steps that make a flow's unit ready to be merged, with the user's hooks.

import { startOf } from "./base.ts";
import { checkResolved, conflictsIn } from "./conflicts.ts";
import { worktreeEnvironment } from "./environment.ts";
import { currentBranch, type GitOptions, git, gitList, headOf, isAncestor, tipOf } from "./git.ts";
import { identityFor } from "./history.ts";
import { foreignBase } from "./reflog.ts";
import { detachHead, isRebasing } from "./save.ts";
import { stageForCommit } from "./stage.ts";
import { updateSubmodules } from "./submodules.ts";
import { updateRecord, type Worktree } from "./worktree.ts";

const PLAIN_REBASE = ["rebase.updateRefs=false", "rebase.autoSquash=false", "rerere.enabled=false"];

/**
 * Commits what was left uncommitted, finishes a rebase, and gets HEAD onto the worktree's branch, which is to be merged
 * `into` another. Throws why it cannot.
 */
export async function commitWork(worktree: Worktree, into: string, message: string, signal: AbortSignal) {
  const { path, branch } = worktree;
  const ref = `refs/heads/${branch}`;
  await checkResolved(worktree);
  const isElsewhere = (await currentBranch(path)) !== branch && !isRebasing(worktree);
  const foreign = isElsewhere && (await foreignBase(path, ref));
  if (foreign && !(await isAncestor(path, foreign, `refs/heads/${into}`))) {
    throw new Error(`HEAD builds on ${foreign.slice(0, 7)}, which is not this unit's work; redo it on ${branch}.`);
  }
  if (isElsewhere) await detachHead(path, await headOf(path));

  const options = await committing(worktree, signal);
  const wording = isRebasing(worktree) ? ["--no-edit", "--cleanup=strip"] : [`--message=${message}`];
  if (await stageForCommit(worktree)) await git(path, ["commit", "--quiet", ...wording], options);
  if (isRebasing(worktree)) await git(path, ["rebase", "--continue"], options);
  if (!isElsewhere) return;
  if (!(await isAncestor(path, ref, "HEAD"))) throw new Error(`HEAD has diverged from ${branch}.`);
  await git(path, ["update-ref", ref, "HEAD"]);
  await git(path, ["symbolic-ref", "HEAD", ref]);
}

/** Makes one commit of the worktree's own, with all their messages, so that a rebase shows all conflicts at once. */
export async function squash(worktree: Worktree, signal: AbortSignal): Promise<void> {
  const { path } = worktree;
  const base = await startOf(worktree, await headOf(path));
  const messages = await gitList(path, [
    "log",
    "-z",
    "--reverse",
    "--no-show-signature",
    "--format=%B",
    `${base}..HEAD`,
  ]);
  if (messages.length < 2) return;
  await git(path, ["reset", "--soft", base]);
  const commit = ["commit", "--quiet", "--no-verify", `--message=${messages.join("\n")}`];
  await git(path, commit, await committing(worktree, signal));
}

/** Replays the worktree's own commits on `onto`. At a conflict it stops, and returns the files to resolve. */
export async function rebase(worktree: Worktree, onto: string, signal: AbortSignal): Promise<string[]> {
  const { path } = worktree;
  const base = await startOf(worktree, await tipOf(path, worktree.branch));
  const hasOnto = await isAncestor(path, onto, "HEAD");
  // Whoever resolves a conflict finishes the rebase, and the new base counts from then on.
  if (!hasOnto) await updateRecord(worktree, { nextBase: onto });
  try {
    // Naming the old base keeps out commits that the user has since dropped from their branch.
    const isUpToDate = hasOnto && (await isAncestor(path, base, onto));
    if (!isUpToDate) await git(path, ["rebase", "--quiet", "--onto", onto, base], await committing(worktree, signal));
    await updateRecord(worktree, { base: onto, nextBase: undefined });
    return [];
  } catch (error) {
    const conflicts = await conflictsIn(path);
    if (conflicts.length > 0) return conflicts;
    await abortRebase(worktree);
    throw error;
  } finally {
    await updateSubmodules(path);
  }
}

export async function abortRebase(worktree: Worktree): Promise<void> {
  if (isRebasing(worktree)) await git(worktree.path, ["rebase", "--abort"]);
  await updateSubmodules(worktree.path);
}

/** The options for a command that makes commits, and may run hooks. */
export async function committing(worktree: Worktree, signal?: AbortSignal): Promise<GitOptions> {
  const identity = await identityFor(worktree.path);
  return { config: [...PLAIN_REBASE, ...identity], env: worktreeEnvironment(worktree), signal };
}
