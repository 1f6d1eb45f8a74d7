// Turns a child's commits into commits on the user's branch, without the user's uncommitted changes that lie below them.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../../errors.ts";
import { nameSome } from "../../text.ts";
import { SUBJECTS } from "../base.ts";
import { currentBranch, git, headOf, isAncestor, type Repository } from "../git.ts";
import { type Commit, describing, isLeftOver, listCommits, recommit } from "../history.ts";
import { applyBoth, hunksOf } from "../hunks.ts";
import { committing } from "../merge.ts";
import type { SavedWork } from "../save.ts";
import { withIndexCopy } from "../snapshot.ts";
import {
  byPath,
  type Change,
  commitTree,
  diffTrees,
  editTree,
  isRegularFile,
  mergeTrees,
  nameOf,
  OWN_EMAIL,
} from "../trees.ts";
import { findMovedInto } from "../user-work.ts";
import { isIntact, type Worktree } from "../worktree.ts";
import { type Move, Refusal } from "./plan.ts";
import type { CheckoutState } from "./transaction.ts";

const OPERATIONS = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"];

interface CommitRequest {
  start: string;
  tip: string;
  /** The changes to take, and `start` with those. */
  work: Change[];
  tree: string;
  /** Whether those are all the changes. */
  isWhole: boolean;
  commitMessage: string;
}

/** Plans how the branch and the index move. Throws when the work cannot be parted from the user's changes. */
export async function planCommits(repo: Repository, state: CheckoutState, request: CommitRequest) {
  const { root } = repo;
  const branch = await branchToMove(state);
  const to = await replay(repo, state, request);
  if (to === state.head) return { index: [] } satisfies Omit<Move, "files">;
  const staged = await indexTreeOf(repo, state);
  const merged = await mergeAdjacent(repo, request.start, staged, request.tree);
  if (merged.conflicts.length > 0) throw buildsOnUserWork(merged.conflicts);
  const [uncommitted, all, committed] = await Promise.all([
    diffTrees(root, state.head, state.files),
    diffTrees(root, request.start, request.tip),
    diffTrees(root, state.head, to),
  ]);
  const moved = await findMovedInto(root, uncommitted, all, committed);
  if (moved.length > 0) throw buildsOnUserWork(moved);
  return { index: await diffTrees(root, staged, merged.tree), head: { branch, from: state.head, to } };
}

/** The branch that the checkout is on. Throws when it is in no state for a commit. */
export async function branchToMove({ root, gitDir }: CheckoutState): Promise<string> {
  if (OPERATIONS.some((name) => existsSync(join(gitDir, name)))) {
    throw new Refusal("a merge, rebase or cherry-pick is under way in the checkout; have the user finish it first.");
  }
  const branch = await currentBranch(root);
  if (!branch) throw new Refusal("the checkout's HEAD is detached, so there is no branch to move.");
  return branch;
}

export function indexTreeOf({ root, agentDir }: Repository, state: CheckoutState): Promise<string> {
  return withIndexCopy(agentDir, join(state.gitDir, "index"), (options) => git(root, ["write-tree"], options)).catch(
    (error) => {
      throw /unmerged/.test(messageOf(error)) ? new Refusal("the checkout has unresolved conflicts.") : error;
    },
  );
}

/**
 * Returns the new tip of the user's branch. Each commit's tree is merged from the start of the work, and not from the
 * commit before it, so the user's changes are left out whichever commits have them.
 */
async function replay(repo: Repository, state: CheckoutState, request: CommitRequest): Promise<string> {
  const { root } = repo;
  const { start, tip, work, commitMessage } = request;
  const listed = await listCommits(root, tip, start, state.head);
  const commits = listed.filter(({ message }) => message !== SUBJECTS.applied);
  const taken = byPath(work);
  const { isWhole } = request;
  let head = { id: state.head, tree: state.tree };
  /** A commit that conflicts is joined with those after it, one of which resolved that. */
  let joined: Commit[] = [];
  for (const commit of commits) {
    const isLast = commit === commits.at(-1);
    // The start has moved since the earlier commits if the child merged the checkout, or a part was applied.
    const base = isLast ? start : await git(root, ["merge-base", start, commit.id]);
    const part = async () => {
      const own = (await diffTrees(root, base, commit.id)).filter(({ path }) => taken.has(path));
      return editTree(repo, base, own);
    };
    const theirs = isWhole && base === start ? commit.id : await part();
    const { tree, conflicts } = await mergeAdjacent(repo, base, state.tree, theirs);
    if (conflicts.length > 0 && isLast) throw buildsOnUserWork(conflicts);
    if (conflicts.length === 0 && tree === head.tree) continue;
    joined.push(commit);
    if (conflicts.length > 0) continue;
    const fits =
      describing(joined)[0] === commit &&
      commit.author.email !== OWN_EMAIL &&
      commit.tree === tree &&
      commit.parents[0] === head.id;
    head = { id: fits ? commit.id : await recommit(root, tree, head.id, joined, commitMessage), tree };
    joined = [];
  }
  return head.tree === state.tree ? state.head : head.id;
}

/** Git takes changes to neighbouring lines for a conflict, as when the user and the child each append to a file. */
export async function mergeAdjacent(repo: Repository, base: string, ours: string, theirs: string) {
  const { root } = repo;
  const merged = await mergeTrees(root, base, ours, theirs);
  if (merged.isClean) return merged;
  const sides = await Promise.all([ours, theirs].map((side) => diffTrees(root, base, side).then(byPath)));
  const resolved: Change[] = [];
  const conflicts: string[] = [];
  for (const path of merged.conflicts) {
    const [our, their] = sides.map((side) => side.get(path));
    const after = our && their && (await mergeLines(root, our, their));
    if (after) resolved.push({ path, after });
    else conflicts.push(path);
  }
  if (conflicts.length > 0 || resolved.length === 0)
    return { ...merged, conflicts: conflicts.length ? conflicts : ["."] };
  return { tree: await editTree(repo, merged.tree, resolved), conflicts };
}

async function mergeLines(root: string, ours: Change, theirs: Change) {
  const { before } = ours;
  if (!isRegularFile(before) || !isRegularFile(ours.after) || !isRegularFile(theirs.after)) return undefined;
  const [ourHunks = [], theirHunks = []] = await hunksOf(root, [ours, theirs]);
  if (ourHunks.length === 0 || theirHunks.length === 0) return undefined;
  const input = applyBoth(await git(root, ["cat-file", "blob", before.id], { raw: true }), ourHunks, theirHunks);
  if (input === undefined) return undefined;
  const id = (await git(root, ["hash-object", "-w", "--stdin"], { input, raw: true })).trim();
  return { id, mode: theirs.after.mode === before.mode ? ours.after.mode : theirs.after.mode };
}

function buildsOnUserWork(paths: string[]): Error {
  const names = nameSome(paths.map((path) => nameOf({ path })));
  return new Refusal(
    `the work edits or moves lines that the user has not committed, and cannot be committed without them, in: ${names}. ` +
      'Apply it without "commit", commit other "paths", or have the user commit those files first.',
  );
}

/**
 * Commits what the child left uncommitted once more, this time with the user's identity and hooks. The child's later
 * commits are joined with it. Returns that commit, if there was anything of the kind. The branch keeps its history,
 * since the landing may yet be refused or undone, and gains only what a hook changed.
 */
export async function commitLeftOvers(worktree: Worktree, saved: SavedWork, message: string, signal?: AbortSignal) {
  const { root, path } = worktree;
  const { start, tip } = saved;
  const commits = await listCommits(root, tip, start, "HEAD");
  const first = commits.findIndex(isLeftOver);
  if (first < 0) return undefined;
  if (!isIntact(worktree)) throw new Refusal('its folder is gone, so no hook can check it; apply it without "commit".');
  const parent = commits[first]?.parents[0] ?? start;
  const keepsEarlier = await isAncestor(root, start, parent);
  const joined = describing(keepsEarlier ? commits.slice(first) : commits).map((commit) => commit.message);
  await git(path, ["reset", "--soft", keepsEarlier ? parent : start]);
  let checked: string;
  try {
    const input = [message, ...joined].join("\n\n");
    const args = ["commit", "--quiet", "--allow-empty", "--cleanup=whitespace", "--file=-"];
    await git(path, args, { ...(await committing(worktree, signal)), input });
    checked = await headOf(path);
  } catch (error) {
    const advice = 'Have the agent fix that, or send another commit "message".';
    throw new Refusal(`what the agent left uncommitted could not be committed. ${advice}\n${messageOf(error)}`);
  } finally {
    await git(path, ["reset", "--soft", tip]);
  }
  const unstaged = await git(path, ["diff", "--name-only", "--ignore-submodules"]);
  if (unstaged) throw new Refusal(`a commit hook changed files; apply again to commit those too.\n${unstaged}`);
  const isFormatted = (await diffTrees(root, tip, checked)).length > 0;
  if (isFormatted)
    await git(path, ["reset", "--soft", await commitTree(root, `${checked}^{tree}`, [tip], SUBJECTS.leftOver)]);
  return checked;
}

/** Makes one commit on the start of work that was squashed over it. Resolves with false if the work is on it already. */
export async function rejoinStart({ root, branch }: Worktree, { start, tip }: SavedWork): Promise<boolean> {
  if (await isAncestor(root, start, tip)) return false;
  const commits = await listCommits(root, tip, start, "HEAD");
  const tree = `${tip}^{tree}`;
  const isUnchecked = commits.some(isLeftOver) || describing(commits).length === 0;
  const joined = await (isUnchecked
    ? commitTree(root, tree, [start], SUBJECTS.leftOver)
    : recommit(root, tree, start, commits, ""));
  await git(root, ["update-ref", `refs/heads/${branch}`, joined, tip]);
  return true;
}
