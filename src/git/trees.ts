// Comparing, editing and merging git trees, without touching a file of any checkout.

import { randomUUID } from "node:crypto";
import { agentTempFolder, Scratch } from "../scratch.ts";
import { forEachInSlices } from "../waiting.ts";
import { type GitOptions, git, gitError, gitList, listInput, type Repository, runGit } from "./git.ts";

export const OWN_EMAIL = "pi-subagent@localhost";
export const OWN_IDENTITY = ["user.name=pi-subagent", `user.email=${OWN_EMAIL}`];

/** What a tree has at one path. */
export interface Entry {
  mode: string;
  id: string;
}

/** The difference between two trees at one path. */
export interface Change {
  /** Each character is one byte, since a name need not be UTF-8. `nameOf` and `placeOf` turn it into a usable path. */
  path: string;
  before?: Entry;
  after?: Entry;
}

/** The path as people read it. */
export function nameOf({ path }: Pick<Change, "path">): string {
  return Buffer.from(path, "latin1").toString();
}

/** The exact path below `folder`, for the file system. */
export function placeOf(folder: string, path: string): Buffer {
  return Buffer.concat([Buffer.from(`${folder}/`), Buffer.from(path, "latin1")]);
}

export const isSubmodule = (entry?: Entry) => entry?.mode === "160000";
export const isRegularFile = (entry?: Entry): entry is Entry => entry?.mode.startsWith("100") === true;
export const isSameEntry = (one?: Entry, other?: Entry) => one?.id === other?.id && one?.mode === other?.mode;
export const reversed = ({ path, before, after }: Change): Change => ({ path, before: after, after: before });
export const byPath = <T extends Change>(changes: T[]) => new Map(changes.map((change) => [change.path, change]));

/** Takes trees or commits. */
export async function diffTrees(root: string, from: string, to: string): Promise<Change[]> {
  return from === to ? [] : readChanges(root, ["diff-tree", "-r", from, to]);
}

/** Runs one of git's plumbing commands that compare. */
export async function readChanges(root: string, diff: string[]): Promise<Change[]> {
  const output = await git(root, [...diff, "-z", "--ignore-submodules=none", "--"], { raw: true });
  const entryOf = (mode = "", id = "") => (mode === "000000" ? undefined : { mode, id });
  const changes: Change[] = [];
  await forEachInSlices(output.matchAll(/:(\d+) (\d+) (\w+) (\w+) \w+\0([^\0]+)\0/g), (match) => {
    const [, oldMode, newMode, oldId, newId, path = ""] = match;
    changes.push({ path, before: entryOf(oldMode, oldId), after: entryOf(newMode, newId) });
  });
  return changes;
}

export interface IndexOptions extends GitOptions {
  env: { GIT_INDEX_FILE: string; LC_ALL: string };
}

/** Calls `use` with options under which git works on a new, empty index. */
export async function withTemporaryIndex<T>(agentDir: string, use: (options: IndexOptions) => Promise<T>) {
  const scratch = new Scratch(randomUUID(), agentTempFolder(agentDir));
  const file = scratch.path(".index");
  try {
    const config = ["core.safecrlf=false", "core.splitIndex=false"];
    return await use({ env: { GIT_INDEX_FILE: file, LC_ALL: "C" }, config });
  } finally {
    scratch.clear();
  }
}

/** Gives each path its `after` in the index that `options` name. */
export async function setEntries(root: string, changes: Change[], options: GitOptions): Promise<void> {
  const removals = changes.flatMap(({ path, before, after }) => (before && !after ? `0 ${before.id}\t${path}` : []));
  const additions = changes.flatMap(({ path, after }) => (after ? `${after.mode} ${after.id}\t${path}` : []));
  const input = listInput([...removals, ...additions]);
  await git(root, ["update-index", "-z", "--index-info"], { ...options, input, raw: true });
}

/** The tree that is `base`, or else empty, but for `changes`. */
export function editTree({ root, agentDir }: Repository, base: string | undefined, changes: Change[]): Promise<string> {
  return withTemporaryIndex(agentDir, async (options) => {
    if (base) await git(root, ["read-tree", base], options);
    await setEntries(root, changes, options);
    return git(root, ["write-tree"], options);
  });
}

/** A commit for safekeeping, which no hook, signing key or missing identity can stop. */
export function commitTree(root: string, tree: string, parents: string[], message: string): Promise<string> {
  const links = parents.flatMap((parent) => ["-p", parent]);
  return git(root, ["commit-tree", "--no-gpg-sign", "-m", message, ...links, tree], { config: OWN_IDENTITY });
}

/** Merges two commits. The tree is of use only when there are no conflicts, whose paths are as in a `Change`. */
export async function mergeCommits(root: string, ours: string, theirs: string) {
  const args = ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs];
  const exit = await runGit(root, args, { raw: true });
  if (exit.stderr.startsWith("usage:")) throw new Error("A three-way merge needs git 2.38 or later; update git.");
  const [tree, ...conflicts] = exit.stdout.split("\0").filter(Boolean);
  if (!tree) throw gitError(args, exit);
  return { tree, conflicts, isClean: exit.code === 0 };
}

/** Makes in the tree `ours` the changes from `base` to `theirs`, whatever their history. Takes trees or commits. */
export async function mergeTrees(root: string, base: string, ours: string, theirs: string) {
  const trees = await git(root, ["rev-parse", ...[base, ours, theirs].map((each) => `${each}^{tree}`)]);
  const [baseTree = "", ourTree = "", theirTree = ""] = trees.split("\n");
  if (ourTree === baseTree) return { tree: theirTree, conflicts: [], isClean: true };
  // Before git 2.40, merge-tree finds the base only by ancestry.
  const parent = await commitTree(root, baseTree, [], "Base");
  const sideOf = (tree: string) => commitTree(root, tree, [parent], "Side");
  return mergeCommits(root, ...(await Promise.all([sideOf(ourTree), sideOf(theirTree)])));
}

/** The entries of the checkout's own index, by paths that are as in a `Change`. */
export async function readIndex(root: string): Promise<Map<string, Entry>> {
  const entries = new Map<string, Entry>();
  await forEachInSlices(await gitList(root, ["ls-files", "-z", "--stage"], { raw: true }), (record) => {
    const [, mode = "", id = "", path = ""] = /^(\d+) (\w+) \d\t(.*)/s.exec(record) ?? [];
    entries.set(path, { mode, id });
  });
  return entries;
}
