// The commit that a worktree's work is measured from, and how it moves.

import { basename } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { git, gitMaybe, isAncestor } from "./git.ts";
import { mergeAdjacent } from "./merge-lines.ts";
import { commitsMovedOnto } from "./reflog.ts";
import { commitTree } from "./trees.ts";
import { carriesChanges } from "./user-work.ts";
import { isIntact, refreshed, updateRecord, type Worktree } from "./worktree.ts";

/** The subjects of the commits that this extension makes. The commits are known by them, so they never change. */
export const SUBJECTS = {
  userWork: "Uncommitted work of the main checkout",
  setUp: "Changes by worktreeSetup",
  leftOver: "Work that the subagent left",
  checkout: "The files of the main checkout",
  applied: "Work that has been applied",
};
const PINS = "refs/subagent";

/** The commit that the work in `tip` is measured from. */
export async function startOf(given: Worktree, tip: string): Promise<string> {
  const worktree = await withMergedBase(given, tip);
  const { root, base } = worktree;
  if (tip === base) return base;
  const [common, broughtIn] = await Promise.all([
    gitMaybe(root, ["merge-base", base, tip]),
    commitsBroughtIn(worktree, tip),
  ]);
  if (!common) throw new Error(`The branch ${worktree.branch} shares no history with the commit that it started from.`);
  // A child that left the base behind may have dropped what is in it, or have squashed that into its own commits.
  let start = common === base || (await carriesChanges(root, common, base, tip)) ? base : common;
  for (const commit of broughtIn) {
    if (await isUsersCommit(worktree, commit)) start = await withCommit(root, start, commit);
  }
  return start;
}

/** The commits in `tip` that the child merged or rebased on. */
async function commitsBroughtIn(worktree: Worktree, tip: string): Promise<string[]> {
  const { root, path, base } = worktree;
  const [listed, targets] = await Promise.all([
    gitMaybe(root, ["rev-list", "--parents", tip, `^${base}`, "--"]),
    isIntact(worktree) ? commitsMovedOnto(path) : new Set<string>(),
  ]);
  const commits = (listed ?? "").split("\n").map((line) => line.split(" "));
  const merged = new Set(commits.flatMap((ids) => ids.slice(2)));
  return commits.flatMap(([id = ""]) => (merged.has(id) || targets.has(id) ? id : []));
}

/** Whether the user's branch has the commit, or had it before they amended it. To merge any other branch is work. */
async function isUsersCommit({ root, userBranch }: Worktree, commit: string): Promise<boolean> {
  if (await isAncestor(root, commit, "HEAD")) return true;
  const log = userBranch && (await gitMaybe(root, ["rev-list", "--walk-reflogs", `refs/heads/${userBranch}`, "--"]));
  return Boolean(log && (log.includes(commit) || (await isAncestor(root, commit, `refs/heads/${userBranch}`))));
}

/** A commit with the changes of both. Where they conflict, the user has committed another version than `start` has. */
async function withCommit(root: string, start: string, commit: string): Promise<string> {
  const common = await gitMaybe(root, ["merge-base", start, commit]);
  if (!common || common === commit) return start;
  if (common === start) return commit;
  const { tree } = await mergeAdjacent({ root, agentDir: getAgentDir() }, common, start, commit, true);
  return commitTree(root, tree, [start, commit], SUBJECTS.checkout);
}

/** A commit that the work conflicted with becomes the base once the work contains it. */
async function withMergedBase(given: Worktree, tip: string): Promise<Worktree> {
  const worktree = refreshed(given);
  const { root, base, nextBase } = worktree;
  // Each conflict's commit has that of the one before as its parent, and the child may have merged any of them.
  const merged = nextBase && (await gitMaybe(root, ["merge-base", nextBase, tip]));
  if (!merged || (merged !== nextBase && (await isAncestor(root, merged, base)))) return worktree;
  const change = { base: merged, nextBase: merged === nextBase ? undefined : nextBase };
  await updateRecord(worktree, change);
  return { ...worktree, ...change };
}

/** Records the user's `files`, with which the work from `start` conflicts, as a commit for the child to merge. */
export async function offerBase(worktree: Worktree, start: string, files: string): Promise<string> {
  const { root } = worktree;
  const earlier = await pendingBase(worktree);
  const parents = earlier && (await isAncestor(root, start, earlier)) ? [earlier] : [start];
  const nextBase = await commitTree(root, files, parents, SUBJECTS.checkout);
  await pin(worktree, "conflict", nextBase);
  await updateRecord(worktree, { nextBase });
  return nextBase;
}

/** The commit that the child is to merge, unless git has collected it as garbage. */
export async function pendingBase(worktree: Worktree): Promise<string | undefined> {
  const { root, nextBase } = refreshed(worktree);
  return nextBase && (await gitMaybe(root, ["rev-parse", "--verify", "--quiet", `${nextBase}^{commit}`]));
}

/** Measures the work from `tree` from now on, as after a part of it was applied. No file of the worktree changes. */
export async function moveBase(worktree: Worktree, { start, tip }: { start: string; tip: string }, tree: string) {
  const { root, branch } = worktree;
  const base = await commitTree(root, tree, [start], SUBJECTS.applied);
  const merge = await commitTree(root, `${tip}^{tree}`, [tip, base], SUBJECTS.applied);
  await git(root, ["update-ref", `refs/heads/${branch}`, merge, tip]);
  await pin(worktree, "base", base);
  await updateRecord(worktree, { base, reported: undefined });
}

/** Whether `start` has changes that the user had not committed. */
export async function holdsUserWork(root: string, start: string): Promise<boolean> {
  const log = ["log", "--first-parent", "--max-count=50", "--no-show-signature", "--format=%s", start, "--"];
  const subjects = (await git(root, log)).split("\n");
  const below = subjects.find((subject) => subject !== SUBJECTS.setUp && subject !== SUBJECTS.applied);
  return below === SUBJECTS.userWork || below === SUBJECTS.checkout;
}

/** Keeps git's garbage collection from a commit that the worktree's record names, and its branch may lack. */
export async function pin({ root, path }: Worktree, name: "base" | "conflict", commit: string): Promise<void> {
  await git(root, ["update-ref", `${PINS}/${basename(path)}/${name}`, commit]);
}

/** The lines for `update-ref --stdin` that delete a worktree's pins. */
export function unpinCommands({ path }: Worktree): string {
  return ["base", "conflict"].map((name) => `delete ${PINS}/${basename(path)}/${name}\n`).join("");
}

/** Deletes the pins of worktrees that were removed with git alone. */
export async function unpinOrphans(root: string): Promise<void> {
  const refs = (await git(root, ["for-each-ref", "--format=%(refname)", PINS, "refs/heads/subagent"])).split("\n");
  const isOrphan = (ref: string) => ref.startsWith(PINS) && !refs.includes(`refs/heads/subagent/${ref.split("/")[2]}`);
  const input = refs.flatMap((ref) => (isOrphan(ref) ? `delete ${ref}\n` : [])).join("");
  if (input) await git(root, ["update-ref", "--stdin"], { input });
}
