// The part of a landing that moves the user's index and branch. Git makes each step atomic, and checks what was there.

import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../errors.ts";
import { currentBranch, git, gitMaybe, isAncestor, listInput, type Repository } from "../git.ts";
import { type Change, editTree, isSameEntry, placeOf, readIndex, reversed } from "../trees.ts";
import { CheckoutChanged, type LandingPlan, type Move, statsOf } from "./plan.ts";

/** Editors run `git status` whenever files change, which locks the index for a moment. */
const INDEX_RETRY_MS = [50, 200, 750, 2000];

export async function moveIndex(repo: Repository, changes: Change[]): Promise<void> {
  if (changes.length === 0) return;
  const trees = await Promise.all([changes.map(reversed), changes].map((side) => editTree(repo, undefined, side)));
  // Entries that neither tree has stay as they are, and so do the flags of those that change.
  const args = ["read-tree", "-m", "-i", "--no-recurse-submodules", ...trees];
  for (const delay of [...INDEX_RETRY_MS, undefined]) {
    try {
      await git(repo.root, args, { env: { LC_ALL: "C" } });
      return;
    } catch (error) {
      if (/would be overwritten/.test(messageOf(error))) throw new CheckoutChanged("The index");
      if (!delay || !/index\.lock/.test(messageOf(error))) throw error;
      await sleep(delay);
    }
  }
}

/** Takes back those of the plan's entries that the index has. */
export async function reverseIndex(repo: Repository, { index, hidden }: LandingPlan): Promise<void> {
  if (index.length === 0) return;
  const entries = await readIndex(repo.root);
  const moved = index.filter(({ path, after }) => isSameEntry(entries.get(path), after));
  await moveIndex(repo, moved.map(reversed));
  await hideAgain(repo.root, hidden, moved.map(reversed));
}

/** An entry that `restored` has put back into the index lacks the flag which says that its file is rightly absent. */
export async function hideAgain(root: string, hidden: string[], restored: Change[]): Promise<void> {
  const paths = new Set(restored.flatMap(({ path, before }) => (before ? [] : path)));
  const input = listInput(hidden.filter((path) => paths.has(path) && !statsOf(placeOf(root, path))));
  if (input) await git(root, ["update-index", "--skip-worktree", "-z", "--stdin"], { input, raw: true });
}

export async function moveBranch(root: string, { head, source }: LandingPlan): Promise<void> {
  if (!head) return;
  const { branch, from, to } = head;
  const tip = await gitMaybe(root, ["rev-parse", "HEAD"]);
  if ((await currentBranch(root)) !== branch || tip !== from) throw new CheckoutChanged(`The branch ${branch}`);
  const input = `start\nupdate refs/heads/${branch} ${to} ${from}\nupdate ORIG_HEAD ${from}\nprepare\n`;
  // A hook can make preparing slow. Git must not go on without this Pi, after the next one has taken the files back.
  const reply = { after: "prepare: ok", input: "commit\n" };
  await git(root, ["update-ref", "-m", `pi-subagent: ${source}`, "--stdin"], { input, reply });
}

/** Whether the branch has moved as planned. The user may have committed on it since. */
export async function hasBranchMoved(root: string, { head }: LandingPlan): Promise<boolean> {
  if (!head) return false;
  const { branch, from, to } = head;
  const contains = (commit: string) => isAncestor(root, commit, `refs/heads/${branch}`);
  return (await contains(to)) && ((await isAncestor(root, from, to)) || !(await contains(from)));
}

/** Does what `git merge` does last. `signal` ends the hook, and a failure changes nothing. */
export async function followUp(root: string, { index, head, work }: Move, signal?: AbortSignal): Promise<void> {
  if (index.length > 0) await gitMaybe(root, ["update-index", "-q", "--refresh"]);
  if (!head || !work) return;
  const hook = await git(root, ["rev-parse", "--path-format=absolute", "--git-path", "hooks/post-merge"]);
  // `git hook run` came with git 2.36. An alias has git's shell and environment as well.
  const config = ['alias.subagent-hook=!run() { test ! -x "$1" || "$1" 0 >&2; }; run'];
  await git(root, ["subagent-hook", hook], { config, signal });
}
