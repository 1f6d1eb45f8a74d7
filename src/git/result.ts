// What a caller is told about a worktree that holds work.

import type { WorktreeResult } from "../library.d.ts";
import { shellWord } from "../shell.ts";
import { nameSome } from "../text.ts";
import { holdsUserWork } from "./base.ts";
import { git } from "./git.ts";
import { isLeftOver, listCommits } from "./history.ts";
import type { SavedWork } from "./save.ts";
import { refreshed, updateRecord, type Worktree } from "./worktree.ts";

export async function describeWork(worktree: Worktree, work: SavedWork): Promise<WorktreeResult> {
  const { root, path, branch, reported } = refreshed(worktree);
  const { start, tip, otherBranches, submoduleBranches, movedBranch, unsaved } = work;
  const [stat, hasUserWork, commits] = await Promise.all([
    git(root, ["diff-tree", "-r", "--stat=100,70,30", start, tip]),
    holdsUserWork(root, start),
    listCommits(root, tip, start),
  ]);
  await updateRecord(worktree, { reported: tip });
  const lines = [
    stat,
    unsaved.length > 0 && `Only in the worktree: ${nameSome(unsaved)}`,
    movedBranch && `It committed on the branch ${movedBranch}, which keeps those commits.`,
    submoduleBranches.length > 0 && `Its commits in submodules are on: ${nameSome(submoduleBranches)}`,
    otherBranches.length > 0 && `Other commits of its own are on: ${nameSome(otherBranches)}`,
  ];
  const inRoot = `git -C ${shellWord(root)}`;
  const applyFrom = (commit: string) =>
    `${inRoot} diff-tree -p --binary ${commit.slice(0, 12)} ${branch} | ${inRoot} apply`;
  const hasEarlierResult = reported !== undefined && reported !== start && reported !== tip;
  return {
    path,
    branch,
    summary: lines.filter(Boolean).join("\n") || "Its commits change no file.",
    userWork: hasUserWork ? start.slice(0, 12) : undefined,
    hasLeftOvers: commits.some(isLeftOver) || undefined,
    apply: stat ? applyFrom(start) : undefined,
    applyNew: hasEarlierResult ? applyFrom(reported) : undefined,
  };
}
