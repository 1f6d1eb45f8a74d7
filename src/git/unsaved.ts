// The files of a worktree that no commit holds, and that would go with its folder.

import { createHash } from "node:crypto";
import { createReadStream, existsSync, lstatSync, readdirSync, type Stats } from "node:fs";
import { readFile } from "node:fs/promises";
import { basename, dirname, join, relative } from "node:path";
import { isFile, replaceFile } from "../files.ts";
import { ancestorsOf } from "../paths.ts";
import { forEachInSlices } from "../waiting.ts";
import { gitList } from "./git.ts";
import { LIST_UNTRACKED, listFiltered, listTracked } from "./snapshot.ts";
import { checkedOutSubmodules } from "./submodules.ts";
import { IN_PROJECT_FOLDER, type Worktree } from "./worktree.ts";

/** What tools make again by themselves is nobody's work. */
const CACHE = /(^|\/)(node_modules|__pycache__|\.(pytest|mypy|ruff)_cache|\.(parcel-|eslint)cache|\.turbo)(\/|$)/;
const CACHE_MARKERS = ["CACHEDIR.TAG", "pyvenv.cfg"];
const LIST_CHANGED = ["diff", "-z", "--name-only", "--diff-filter=d", "--ignore-submodules", "HEAD"];
/** The stamps of the unsaved files that are nobody's work. Each is followed by its file's name, and that by a NUL. */
const STAMPS_FILE = "subagent-stamps";

/** For each file, text that changes when it is written. */
type Stamps = Map<string, string>;

/**
 * The unsaved files that are not as the set-up or a validation left them, and of which the user has no equal copy.
 * A folder stands for its files when all of them count, and so does a git folder, which is of no use in part.
 */
export async function unsavedWork(worktree: Worktree): Promise<string[]> {
  const { root, path } = worktree;
  const [entries, known] = await Promise.all([unsavedFiles(path), readStamps(worktree)]);
  const changed = new Set<string>();
  const alike: string[] = [];
  await forEachInSlices(filesIn(entries), ([file, stats]) => {
    if (known.get(file) === stampOf(stats)) return;
    changed.add(file);
    if (stats.isFile() && isFile(join(root, file)) && lstatSync(join(root, file)).size === stats.size) alike.push(file);
  });
  for (const file of alike) if (await isEqualFile(join(path, file), join(root, file))) changed.delete(file);
  return [...entries].flatMap(([entry, files]) => {
    const own = [...files.keys()].filter((file) => changed.has(file));
    const isWhole = own.length === files.size || basename(entry) === ".git";
    return own.length > 0 && isWhole ? entry : own;
  });
}

/** A name that is not UTF-8 has lost bytes on its way here, and no longer finds its file. */
export const isUnnameable = (entry: string) => entry.includes("\ufffd");

export async function stampUnsavedFiles(path: string): Promise<Stamps> {
  const stamps: Stamps = new Map();
  await forEachInSlices(filesIn(await unsavedFiles(path)), ([file, stats]) => stamps.set(file, stampOf(stats)));
  return stamps;
}

/** Records that the unsaved files are nobody's work as they are now, except those that are still as in `before`. */
export async function disownUnsavedFiles(worktree: Worktree, before?: Stamps): Promise<void> {
  const [now, known] = await Promise.all([stampUnsavedFiles(worktree.path), readStamps(worktree)]);
  let text = "";
  await forEachInSlices(now, ([file, stamp]) => {
    if (before?.get(file) !== stamp || known.get(file) === stamp) text += `${stamp} ${file}\0`;
  });
  await replaceFile(join(worktree.gitDir, STAMPS_FILE), text);
}

async function readStamps({ gitDir, stamps: inRecord = {} }: Worktree): Promise<Stamps> {
  const file = join(gitDir, STAMPS_FILE);
  if (!existsSync(file)) return new Map(Object.entries(inRecord));
  const stamps: Stamps = new Map();
  const records = (await readFile(file, "utf8")).matchAll(/(\S+) ([^\0]+)\0/g);
  await forEachInSlices(records, ([, stamp = "", name = ""]) => stamps.set(name, stamp));
  return stamps;
}

/** For each unsaved entry, the files at or below it, but for those in caches. Links count as files. */
async function unsavedFiles(path: string): Promise<Map<string, Map<string, Stats>>> {
  const entries = new Map((await unsavedEntries(path)).map((entry) => [entry, new Map<string, Stats>()]));
  // The list grows while it is walked.
  const pending = [...entries];
  await forEachInSlices(pending, ([name, files]) => {
    if (CACHE.test(name)) return;
    const stats = lstatSync(isUnnameable(name) ? path : join(path, name), { throwIfNoEntry: false });
    if (isUnnameable(name) ? stats : stats?.isFile() || stats?.isSymbolicLink()) files.set(name, stats as Stats);
    else if (stats?.isDirectory()) {
      const names = readdirSync(join(path, name));
      if (CACHE_MARKERS.some((marker) => names.includes(marker))) return;
      for (const each of names) pending.push([`${name.replace(/\/$/, "")}/${each}`, files]);
    }
  });
  return entries;
}

function* filesIn(entries: Map<string, Map<string, Stats>>): Generator<[string, Stats]> {
  for (const files of entries.values()) yield* files;
}

async function unsavedEntries(path: string): Promise<string[]> {
  return withSubmodules(path, async (folder) => {
    if (folder === path) return entriesIn(folder);
    const changed = await gitList(folder, LIST_CHANGED);
    const entries = [...changed, ...(await gitList(folder, LIST_UNTRACKED)), ...(await entriesIn(folder))];
    // A submodule that the child cloned has its whole repository in its folder.
    return lstatSync(join(folder, ".git")).isDirectory() ? [...entries, ".git/"] : entries;
  });
}

/** What git ignores in a checkout and its submodules. A folder ends with a slash, and stands for all that is in it. */
export function listIgnored(root: string): Promise<string[]> {
  return withSubmodules(root, async (folder) => {
    const entries = await ignoredIn(folder);
    // Git also lists a folder that is not ignored but has only ignored files, which would hide its packages.
    const holders = new Set(
      entries.filter((entry) => entry.endsWith("node_modules/")).flatMap((entry) => ancestorsOf(dirname(entry))),
    );
    return entries.filter((entry) => !holders.has(entry.slice(0, -1)));
  });
}

/** Joins the lists of a checkout and its submodules, without what lies in a listed folder. */
async function withSubmodules(root: string, list: (folder: string) => Promise<string[]>): Promise<string[]> {
  const inSubmodule = async (folder: string) =>
    (await list(folder)).map((entry) => `${relative(root, folder).replaceAll("\\", "/")}/${entry}`);
  const lists = await Promise.all([list(root), ...(await checkedOutSubmodules(root)).map(inSubmodule)]);
  const all = new Set(lists.flat());
  const outermost: string[] = [];
  await forEachInSlices(all, (entry) => {
    const isListedAbove = ancestorsOf(dirname(entry)).some((folder) => all.has(`${folder}/`));
    if (!isListedAbove && entry !== `${IN_PROJECT_FOLDER}/`) outermost.push(entry);
  });
  return outermost;
}

export function ignoredIn(path: string): Promise<string[]> {
  return gitList(path, [...LIST_UNTRACKED, "--ignored", "--directory"]);
}

/** Ignored files, tracked ones that git does not see whole, and the git folders of repositories among its files. */
async function entriesIn(path: string): Promise<string[]> {
  const [entries, tracked, filtered] = await Promise.all([ignoredIn(path), listTracked(path), listFiltered(path)]);
  const candidates = [...filtered];
  const folders = new Set<string>();
  await forEachInSlices(tracked, ({ file, isWatched }) => {
    if (!isWatched) candidates.push(file);
    folders.add(dirname(file));
  });
  for (const folder of folders) folders.add(dirname(folder));
  folders.delete(".");
  for (const folder of folders) candidates.push(`${folder}/.git`);
  await forEachInSlices(candidates, (entry) => existsSync(join(path, entry)) && entries.push(entry));
  return entries;
}

function stampOf({ size, mtimeMs, ctimeMs }: Stats): string {
  return `${size}:${mtimeMs}:${ctimeMs}`;
}

async function isEqualFile(one: string, other: string): Promise<boolean> {
  const hashOf = async (file: string) => {
    const hash = createHash("sha256");
    for await (const chunk of createReadStream(file)) hash.update(chunk);
    return hash.digest("hex");
  };
  const [first, second] = await Promise.all([hashOf(one), hashOf(other)]);
  return first === second;
}
