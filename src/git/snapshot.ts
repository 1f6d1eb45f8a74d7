// The user's files as a git tree, taken without touching their index.

import { randomUUID } from "node:crypto";
import { existsSync, lstatSync } from "node:fs";
import { copyFile, rm, stat, utimes } from "node:fs/promises";
import { join } from "node:path";
import { isFile } from "../files.ts";
import { type Checkout, type GitOptions, git, gitError, gitList, runGit } from "./git.ts";

const MAX_UNTRACKED_BYTES = 50 * 1024 * 1024;
export const OWN_IDENTITY = ["user.name=pi-subagent", "user.email=pi-subagent@localhost"];
export const LIST_UNTRACKED = ["ls-files", "-z", "--others", "--exclude-standard"];

interface VisibleFiles {
  /** HEAD plus uncommitted and untracked files. */
  tree: string;
  /** Untracked repositories, large untracked files, and what cannot be read. */
  leftOut: string[];
}

export function visibleFiles(checkout: Checkout): Promise<VisibleFiles> {
  return withIndexCopy(checkout, (options) => stageVisibleFiles(checkout.root, options));
}

/** Calls `use` with options under which git works on a copy of the checkout's index. */
export async function withIndexCopy<T>({ gitDir }: Checkout, use: (options: GitOptions) => Promise<T>): Promise<T> {
  const [index, copy] = [join(gitDir, "index"), join(gitDir, `subagent-index-${randomUUID()}`)];
  try {
    if (existsSync(index)) {
      const { atime, mtime } = await stat(index);
      await copyFile(index, copy);
      // Git rereads files that are no older than the index. A newer copy would hide an edit of the same second.
      await utimes(copy, atime, mtime);
    }
    return await use({ env: { GIT_INDEX_FILE: copy, LC_ALL: "C" }, config: ["core.safecrlf=false"] });
  } finally {
    await rm(copy, { force: true });
  }
}

export async function stageVisibleFiles(root: string, options: GitOptions): Promise<VisibleFiles> {
  const sizeOf = (file: string) => lstatSync(join(root, file), { throwIfNoEntry: false })?.size ?? 0;
  const [untracked, tracked] = await Promise.all([gitList(root, LIST_UNTRACKED, options), listTracked(root)]);
  const unwatched = tracked.flatMap(({ file, isWatched }) => (isWatched || !isFile(join(root, file)) ? [] : file));
  for (const mark of unwatched.length > 0 ? ["--no-assume-unchanged", "--no-skip-worktree"] : []) {
    await git(root, ["update-index", mark, "--", ...unwatched], options);
  }
  const excluded = untracked.filter((file) => isRepository(file) || sizeOf(file) > MAX_UNTRACKED_BYTES);
  const exclusions = excluded.map((file) => `:(exclude,literal)${file}`);
  const args = ["add", "--all", "--sparse", "--ignore-errors", "--", ...exclusions];
  const exit = await runGit(root, args, options);
  const failures = exit.stderr.matchAll(/(?:unable to index file|could not open directory) '(.*)'/g);
  const unreadable = Array.from(failures, ([, file = ""]) => file);
  const onlySkippedFiles = exit.code === 1 && unreadable.length > 0;
  if (exit.code !== 0 && !onlySkippedFiles) throw gitError(args, exit);
  return { tree: await git(root, ["write-tree"], options), leftOut: [...excluded, ...unreadable] };
}

/** Git can be told not to look at a tracked file, which people do for their local changes to it. */
export async function listTracked(root: string): Promise<{ file: string; isWatched: boolean }[]> {
  const records = await gitList(root, ["ls-files", "-z", "-v"]);
  return records.map((record) => ({ file: record.slice(2), isWatched: !/^[a-zS]/.test(record) }));
}

/** The tracked files of which a filter may keep a part out of git, as nbstripout does with a notebook's outputs. */
export async function listFiltered(root: string): Promise<Set<string>> {
  const losesNothing = ["!filter", "-filter", "filter=lfs", "filter=git-crypt"];
  return new Set(
    await gitList(root, ["ls-files", "-z", "--", ...losesNothing.map((state) => `:(exclude,attr:${state})`)]),
  );
}

/** Git lists untracked files one by one, but a repository among them as its folder. */
export function isRepository(untrackedEntry: string): boolean {
  return untrackedEntry.endsWith("/");
}

/** A commit for safekeeping, which no hook, signing key or missing identity can stop. */
export function commitTree(root: string, tree: string, parents: string[], message: string): Promise<string> {
  const links = parents.flatMap((parent) => ["-p", parent]);
  return git(root, ["commit-tree", "--no-gpg-sign", "-m", message, ...links, tree], { config: OWN_IDENTITY });
}

/** Merges two commits without touching a file. The tree is of use only when there are no conflicts. */
export async function mergeTrees(root: string, ours: string, theirs: string) {
  const args = ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs];
  const exit = await runGit(root, args);
  if (exit.stderr.startsWith("usage:")) throw new Error("A three-way merge needs git 2.38 or later; update git.");
  const [tree, ...conflicts] = exit.stdout.split("\0").filter(Boolean);
  if (!tree) throw gitError(args, exit);
  return { tree, conflicts, isClean: exit.code === 0 };
}
