// The user's files as a git tree, taken without touching their index.

import { existsSync, lstatSync } from "node:fs";
import { copyFile, stat, utimes } from "node:fs/promises";
import { dirname, join } from "node:path";
import { isFile } from "../files.ts";
import { forEachInSlices } from "../waiting.ts";
import { type Checkout, type GitOptions, git, gitError, gitList, listInput, runGit } from "./git.ts";
import { type IndexOptions, withTemporaryIndex } from "./trees.ts";

const MAX_UNTRACKED_BYTES = 50 * 1024 * 1024;
const LOSSLESS_FILTERS = ["lfs", "git-crypt"];
export const LIST_UNTRACKED = ["ls-files", "-z", "--others", "--exclude-standard"];

interface VisibleFiles {
  /** HEAD plus uncommitted and untracked files. */
  tree: string;
  /** Untracked repositories, large untracked files, and what cannot be read. */
  leftOut: string[];
}

export function visibleFiles(agentDir: string, checkout: Checkout): Promise<VisibleFiles> {
  return withIndexCopy(agentDir, join(checkout.gitDir, "index"), (options) =>
    stageVisibleFiles(checkout.root, options),
  );
}

/** Calls `use` with options under which git works on a copy of the file `index`. */
export function withIndexCopy<T>(agentDir: string, index: string, use: (options: IndexOptions) => Promise<T>) {
  return withTemporaryIndex(agentDir, async (options) => {
    const copy = options.env.GIT_INDEX_FILE;
    if (existsSync(index)) {
      const { atime, mtime } = await stat(index);
      await copyFile(index, copy);
      // Git rereads files that are no older than the index. A newer copy would hide an edit of the same second.
      await utimes(copy, atime, mtime);
    }
    return use(options);
  });
}

export async function stageVisibleFiles(root: string, options: GitOptions): Promise<VisibleFiles> {
  const [untracked, tracked] = await Promise.all([gitList(root, LIST_UNTRACKED, options), listTracked(root)]);
  const unwatched: string[] = [];
  await forEachInSlices(tracked, ({ file, isWatched }) => {
    if (!isWatched && isFile(join(root, file))) unwatched.push(file);
  });
  for (const mark of unwatched.length > 0 ? ["--no-assume-unchanged", "--no-skip-worktree"] : []) {
    await git(root, ["update-index", mark, "-z", "--stdin"], { ...options, input: listInput(unwatched) });
  }
  const excluded: string[] = [];
  const packages: string[] = [];
  await forEachInSlices(untracked, (file) => {
    const stats = lstatSync(join(root, file), { throwIfNoEntry: false });
    if (isRepository(file) || (stats?.size ?? 0) > MAX_UNTRACKED_BYTES) excluded.push(file);
    // A link to packages, or a copy of a virtual environment's scripts, would lead a child's installs to the user's.
    if (file.endsWith("/pyvenv.cfg")) packages.push(dirname(file));
    if (stats?.isSymbolicLink() && /(^|\/)(node_modules|\.?venv)$/.test(file)) packages.push(file);
  });
  const input = listInput([...excluded, ...packages].map((file) => `:(exclude,literal)${file}`));
  const args = ["add", "--all", "--sparse", "--ignore-errors", "--pathspec-from-file=-", "--pathspec-file-nul"];
  const exit = await runGit(root, args, { ...options, input });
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

/** Whether a filter may keep a part of any of the files out of git, as nbstripout does with a notebook's outputs. */
export async function isAnyFiltered(root: string, paths: string[]): Promise<boolean> {
  const output = await git(root, ["check-attr", "-z", "--stdin", "filter"], { input: listInput(paths), raw: true });
  const filters = output.split("\0").filter((_, index) => index % 3 === 2);
  return filters.some((name) => !["unspecified", "unset", ...LOSSLESS_FILTERS].includes(name));
}

/** The tracked files that such a filter applies to. */
export async function listFiltered(root: string): Promise<Set<string>> {
  const losesNothing = ["!filter", "-filter", ...LOSSLESS_FILTERS.map((name) => `filter=${name}`)];
  return new Set(
    await gitList(root, ["ls-files", "-z", "--", ...losesNothing.map((state) => `:(exclude,attr:${state})`)]),
  );
}

/** Git lists untracked files one by one, but a repository among them as its folder. */
export function isRepository(untrackedEntry: string): boolean {
  return untrackedEntry.endsWith("/");
}
