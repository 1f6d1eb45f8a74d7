// The files of a worktree that no commit holds, and that would go with its folder.

import { existsSync, lstatSync, readdirSync, readFileSync, type Stats } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { ancestorsOf } from "../paths.ts";
import { gitList } from "./git.ts";
import { LIST_UNTRACKED, listFiltered, listTracked } from "./snapshot.ts";
import { checkedOutSubmodules } from "./submodules.ts";
import { IN_PROJECT_FOLDER, type Worktree } from "./worktree.ts";

/** What tools make again by themselves is nobody's work. */
const CACHE_NAMES = /^(node_modules|__pycache__|\.(pytest|mypy|ruff)_cache|\.(parcel-|eslint)cache|\.turbo)$/;
const CACHE_MARKERS = ["CACHEDIR.TAG", "pyvenv.cfg"];
const LIST_CHANGED = ["diff", "-z", "--name-only", "--diff-filter=d", "--ignore-submodules", "HEAD"];

/**
 * The unsaved files that the set-up did not leave as they are now, and of which the user has no equal copy.
 * A folder stands for its files when all of them count, and so does a git folder, which is of no use in part.
 */
export async function unsavedWork({ root, path, stamps = {} }: Worktree): Promise<string[]> {
  return (await unsavedEntries(path)).flatMap((entry) => {
    const all = filesAt(path, entry);
    const changed = all
      .filter(({ file, stats }) => stamps[file] !== stampOf(stats) && !isEqualFile(join(path, file), join(root, file)))
      .map(({ file }) => file);
    const isWhole = changed.length === all.length || basename(entry) === ".git";
    return changed.length > 0 && isWhole ? entry : changed;
  });
}

/** A name that is not UTF-8 has lost bytes on its way here, and no longer finds its file. */
export const isUnnameable = (entry: string) => entry.includes("\ufffd");

/** What `unsavedWork` later compares with. */
export async function stampUnsavedFiles(path: string): Promise<Record<string, string>> {
  const files = (await unsavedEntries(path)).flatMap((entry) => filesAt(path, entry));
  return Object.fromEntries(files.map(({ file, stats }) => [file, stampOf(stats)]));
}

/** The files at or below `entry`, but for those in caches. Links count as files. */
function filesAt(path: string, entry: string): { file: string; stats: Stats }[] {
  const place = join(path, entry);
  if (CACHE_NAMES.test(basename(entry))) return [];
  if (isUnnameable(entry)) return [{ file: entry, stats: lstatSync(path) }];
  const stats = lstatSync(place);
  if (!stats.isDirectory()) return stats.isFile() || stats.isSymbolicLink() ? [{ file: entry, stats }] : [];
  const names = readdirSync(place);
  if (CACHE_MARKERS.some((marker) => names.includes(marker))) return [];
  return names.flatMap((name) => filesAt(path, `${entry.replace(/\/$/, "")}/${name}`));
}

async function unsavedEntries(path: string): Promise<string[]> {
  const [own, submodules] = await Promise.all([entriesIn(path), checkedOutSubmodules(path)]);
  const inSubmodules = submodules.map(async (folder) => {
    const changed = await gitList(folder, LIST_CHANGED);
    const entries = [...changed, ...(await gitList(folder, LIST_UNTRACKED)), ...(await entriesIn(folder))];
    // A submodule that the child cloned has its whole repository in its folder.
    if (lstatSync(join(folder, ".git")).isDirectory()) entries.push(".git/");
    return entries.map((entry) => `${relative(path, folder).replaceAll("\\", "/")}/${entry}`);
  });
  const all = new Set([...own, ...(await Promise.all(inSubmodules)).flat()]);
  // Git lists a folder whose files are all ignored as well as those files.
  const isListedAbove = (entry: string) => ancestorsOf(dirname(entry)).some((folder) => all.has(`${folder}/`));
  return [...all].filter((entry) => !isListedAbove(entry) && entry !== `${IN_PROJECT_FOLDER}/`);
}

/** Ignored files, tracked ones that git does not see whole, and the git folders of repositories among its files. */
async function entriesIn(path: string): Promise<string[]> {
  const [ignored, tracked, filtered] = await Promise.all([
    gitList(path, [...LIST_UNTRACKED, "--ignored", "--directory"]),
    listTracked(path),
    listFiltered(path),
  ]);
  const unwatched = tracked.flatMap(({ file, isWatched }) => (isWatched ? [] : file));
  const folders = new Set(tracked.map(({ file }) => dirname(file)));
  for (const folder of folders) folders.add(dirname(folder));
  folders.delete(".");
  const gitFolders = Array.from(folders, (folder) => `${folder}/.git`);
  return [...ignored, ...[...unwatched, ...filtered, ...gitFolders].filter((entry) => existsSync(join(path, entry)))];
}

function stampOf({ size, mtimeMs, ctimeMs }: Stats): string {
  return `${size}:${mtimeMs}:${ctimeMs}`;
}

function isEqualFile(one: string, other: string): boolean {
  if (!existsSync(other)) return false;
  const [first, second] = [lstatSync(one), lstatSync(other)];
  const areAlike = first.isFile() && second.isFile() && first.size === second.size;
  return areAlike && readFileSync(one).equals(readFileSync(other));
}
