// Turns a child's commits into commits on the user's branch, without the user's uncommitted changes that lie below them.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../../errors.ts";
import { nameSome } from "../../text.ts";
import { SUBJECTS } from "../base.ts";
import { currentBranch, git, headOf, isAncestor, type Repository } from "../git.ts";
import { type Commit, describing, isLeftOver, listCommits, recommit } from "../history.ts";
import { committing } from "../merge.ts";
import { mergeAdjacent } from "../merge-lines.ts";
import type { SavedWork } from "../save.ts";
import { withIndexCopy } from "../snapshot.ts";
import {
  byPath,
  type Change,
  commitTree,
  diffTrees,
  editTree,
  nameOf,
  OWN_EMAIL,
  reversed,
  setEntries,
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
  /** The changes that stay in the worktree. */
  left: Change[];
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
  const [uncommitted, committed] = await Promise.all([
    diffTrees(root, state.head, state.files),
    diffTrees(root, state.head, to),
  ]);
  const moved = await findMovedInto(root, uncommitted, [...request.work, ...request.left], committed);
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
  const isWhole = request.left.length === 0;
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

function buildsOnUserWork(paths: string[]): Error {
  const names = nameSome(paths.map((path) => nameOf({ path })));
  return new Refusal(
    `the work edits or moves lines that the user has not committed, and cannot be committed without them, in: ${names}. ` +
      'Apply it without "commit", commit other "paths", or have the user commit those files first.',
  );
}

interface LeftOverRequest {
  message: string;
  /** The changes that are not being applied, and that the hooks are not to judge. */
  left: Change[];
  signal?: AbortSignal;
}

/**
 * Commits what the child left uncommitted once more, this time with the user's identity and hooks. The child's later
 * commits are joined with it. Returns that commit, if there was anything of the kind. The branch keeps its history,
 * since the landing may yet be refused or undone, and gains only what a hook changed.
 */
export async function commitLeftOvers(worktree: Worktree, { start, tip }: SavedWork, request: LeftOverRequest) {
  const { root, path } = worktree;
  const commits = await listCommits(root, tip, start, "HEAD");
  const first = await findLeftOver(root, commits, start, tip);
  if (first < 0) return undefined;
  if (!isIntact(worktree)) throw new Refusal('its folder is gone, so no hook can check it; apply it without "commit".');
  const keepsEarlier = await isAncestor(root, start, `${commits[first]?.id}^`);
  const parent = keepsEarlier ? `${commits[first]?.id}^` : start;
  const joined = describing(keepsEarlier ? commits.slice(first) : commits).map((commit) => commit.message);
  const left = byPath(request.left);
  const changes = await diffTrees(root, parent, tip);
  const heldBack = changes.filter((change) => left.has(change.path));
  let checked: string;
  await git(path, ["reset", "--soft", parent]);
  try {
    await setEntries(path, heldBack.map(reversed), {});
    const input = [request.message, ...joined].join("\n\n");
    const args = ["commit", "--quiet", "--allow-empty", "--cleanup=whitespace", "--file=-"];
    await git(path, args, { ...(await committing(worktree, request.signal)), input });
    checked = await headOf(path);
  } catch (error) {
    const advice = 'Have the agent fix that, or send another commit "message".';
    throw new Refusal(`what the agent left uncommitted could not be committed. ${advice}\n${messageOf(error)}`);
  } finally {
    await setEntries(path, heldBack, {});
    await git(path, ["reset", "--soft", tip]);
  }
  const unstaged = await git(path, ["diff", "--name-only", "--ignore-submodules"]);
  if (unstaged) throw new Refusal(`a commit hook changed files; apply again to commit those too.\n${unstaged}`);
  const formatted = await git(path, ["write-tree"]);
  if (formatted !== commits.at(-1)?.tree) {
    await git(path, ["reset", "--soft", await commitTree(root, formatted, [tip], SUBJECTS.leftOver)]);
  }
  return checked;
}

/** The index of the first commit with left-over changes, not counting one whose files have all been applied since. */
async function findLeftOver(root: string, commits: Commit[], start: string, tip: string): Promise<number> {
  for (const [index, commit] of commits.entries()) {
    if (!isLeftOver(commit)) continue;
    if (await isAncestor(root, start, commit.id)) return index;
    const [own, pending] = await Promise.all([
      diffTrees(root, `${commit.id}^`, commit.id),
      diffTrees(root, start, tip).then(byPath),
    ]);
    if (own.some(({ path }) => pending.has(path))) return index;
  }
  return -1;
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
