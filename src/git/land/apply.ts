// Merges a worktree's work into the checkout.

import { existsSync } from "node:fs";
import { basename } from "node:path";
import type { ApplyOptions } from "../../library.d.ts";
import { shellWord } from "../../shell.ts";
import { nameSome } from "../../text.ts";
import { allSettled } from "../../waiting.ts";
import { moveBase, offerBase } from "../base.ts";
import { type Repository, tipOf } from "../git.ts";
import { type SavedWork, saveWork } from "../save.ts";
import { dirtySubmodules } from "../submodules.ts";
import { type Change, diffTrees, editTree, mergeTrees, nameOf } from "../trees.ts";
import { findTakenOut } from "../user-work.ts";
import { isIntact, type Worktree } from "../worktree.ts";
import { commitLeftOvers, planCommits, rejoinStart } from "./commits.ts";
import { type Move, Refusal } from "./plan.ts";
import { type Selection, selectChanges, touchesSubmodule, withoutUntracking } from "./select.ts";
import { type CheckoutState, type LandingContext, land } from "./transaction.ts";

type ApplyRequest = ApplyOptions & LandingContext & Selection;

/** Throws, with nothing changed, when the work conflicts with the checkout or would cost the user something. */
export async function applyWork(agentDir: string, worktree: Worktree, request: ApplyRequest) {
  const { root, path, branch } = worktree;
  if (!isIntact(worktree) && existsSync(path)) {
    throw new Error(`${path} is no git worktree any more; copy what you need from it, and discard it.`);
  }
  const repo = { root, agentDir };
  const commitMessage = request.commit ? request.message?.trim() || titleOf(path) : undefined;
  // The worktree and the checkout are read at the same time. Hooks may take minutes, and must not hold the lock.
  const choosing = chooseWork(repo, worktree, request, commitMessage);
  if (commitMessage) await choosing;

  const decide = async (state: CheckoutState): Promise<Move> => {
    const { saved, checked, work, left, tree, treeOnDisk } = await choosing;
    const { start, tip } = saved;
    const merged = await mergeTrees(root, start, state.files, treeOnDisk);
    if (!merged.isClean) throw await conflictError(worktree, start, state, merged.conflicts);
    const [files, uncommitted] = await Promise.all([
      diffTrees(root, state.files, merged.tree),
      diffTrees(root, state.tree, state.files),
    ]);
    const takenOut = request.force ? [] : await findTakenOut(root, uncommitted, files, [state.files, merged.tree]);
    if (takenOut.length > 0) throw takenOutError(takenOut, start);
    if (!commitMessage) return { files, index: [], work };
    const commits = await planCommits(repo, state, {
      start,
      tip: checked || tip,
      work,
      tree,
      left,
      commitMessage,
    });
    return { ...commits, files: [...files, ...commits.index.filter(touchesSubmodule)], work };
  };
  const [chosen, landed] = await allSettled([choosing, land(repo, { ...request, source: branch, decide })]);
  return { ...chosen, landed };
}

/** Gets all the work onto the branch, and parts the changes that are to land from the rest. */
async function chooseWork(repo: Repository, worktree: Worktree, request: ApplyRequest, commitMessage?: string) {
  const { root, path, branch } = worktree;
  let saved = await saveWork(worktree, false);
  if (await rejoinStart(worktree, saved)) saved = { ...saved, tip: await tipOf(root, branch) };
  const part = async () => {
    const all = await diffTrees(root, saved.start, saved.tip);
    // Only a commit can record a submodule's move.
    const work = selectChanges(worktree, all, request).filter((change) => commitMessage || !touchesSubmodule(change));
    const taken = new Set(work);
    return { all, work, left: all.filter((change) => !taken.has(change)) };
  };
  let { all, work, left } = await part();
  const checked =
    commitMessage && (await commitLeftOvers(worktree, saved, { ...request, message: commitMessage, left }));
  if (checked) {
    saved = { ...saved, tip: await tipOf(root, branch) };
    ({ all, work, left } = await part());
  }
  const { start, tip } = saved;
  const files = work.filter((change) => !touchesSubmodule(change));
  const treeWith = (changes: Change[]) => (changes.length === all.length ? tip : editTree(repo, start, changes));
  const [tree, treeOnDisk, dirty] = await Promise.all([
    treeWith(work),
    withoutUntracking(path, files).then(treeWith),
    dirtySubmodules(path),
  ]);
  const submodulesLeft = [...new Set([...left.filter(touchesSubmodule).map(nameOf), ...dirty])];
  return { saved, checked, work, left, tree, treeOnDisk, submodulesLeft };
}

/** The words of a worktree's name. */
function titleOf(path: string): string {
  return basename(path).split("-").slice(0, -1).join(" ") || "Apply a subagent's work";
}

/** For a worktree that stays: what has been applied is no longer part of its work. */
export async function markApplied(repo: Repository, worktree: Worktree, saved: SavedWork, work: Change[]) {
  if (work.length > 0) await moveBase(worktree, saved, await editTree(repo, saved.start, work));
}

async function conflictError(worktree: Worktree, start: string, { files }: CheckoutState, conflicts: string[]) {
  const merge = `git -C ${shellWord(worktree.path)} merge ${(await offerBase(worktree, start, files)).slice(0, 12)}`;
  const advice = `Run \`${merge}\` or have the agent do so, resolve the conflicts there, and apply again.`;
  const names = nameSome(conflicts.map((path) => nameOf({ path })));
  return new Refusal(`the work conflicts with the checkout in: ${names}. ${advice}`);
}

function takenOutError(changes: string[], start: string): Error {
  const takenOut = nameSome(changes, 20);
  const refusal = new Refusal(
    `the work would take out changes that the user has not committed: ${takenOut}. ` +
      `Have the agent restore them from commit ${start.slice(0, 12)}, or apply other "paths". ` +
      'Send "force": true only if the user wants them gone.',
  );
  return Object.assign(refusal, { takenOut });
}
