// The slow part of a landing, which touches nothing of the user's: a full disk or a failing filter ends it here.

import { chmodSync, constants, copyFileSync, mkdirSync, readdirSync } from "node:fs";
import { rename } from "node:fs/promises";
import { join } from "node:path";
import { nameSome } from "../../text.ts";
import { allSettled, forEachInSlices } from "../../waiting.ts";
import { type GitOptions, git, gitError, gitList, listInput, type Repository, runGit } from "../git.ts";
import { withIndexCopy } from "../snapshot.ts";
import { byPath, type Change, isRegularFile, isSameEntry, isSubmodule, nameOf, placeOf, setEntries } from "../trees.ts";
import { CheckoutChanged, type FileStep, foldersAbove, type Move, PARTS, Refusal, stampOf, statsOf } from "./plan.ts";

/** A landing that `undo` takes back: its originals are put back byte for byte, where the file is to be as it was. */
export interface Earlier {
  folder: string;
  files: Change[];
}

/** Notes how the files that are to move out look now. Throws when a file that git does not see is in the way. */
export async function inspectTargets(root: string, move: Move) {
  const index = byPath(move.index);
  const files: FileStep[] = [];
  const hidden: string[] = [];
  await forEachInSlices(move.files, (change) => {
    const { path, before, after } = change;
    const isFile = before && !isSubmodule(before);
    const original = isFile ? stampOf(placeOf(root, path)) : undefined;
    if (isFile && !original) {
      hidden.push(path);
      // A file outside a sparse checkout's cone can be deleted only in the index.
      if (!after && !index.has(path)) index.set(path, change);
      if (index.has(path) && isSameEntry(index.get(path)?.after, after)) return;
    }
    files.push({ ...change, original });
  });
  const newFolders = await findRoom(root, files);
  return { files, index: [...index.values()], hidden, newFolders };
}

/** Returns the folders that have to be made. */
async function findRoom(root: string, files: FileStep[]): Promise<string[]> {
  // On many file systems another letter case names the same file, so a file is known by its stamp too.
  const keyOf = (path: string, stamp?: string) => `${path.toLowerCase()} ${stamp}`;
  const leaving = new Set(files.map(({ path, original }) => keyOf(path, original)));
  const obstacles = new Set<string>();
  const newFolders = new Set<string>();
  const check = (path: string): void => {
    const place = placeOf(root, path);
    const stamp = stampOf(place);
    if (statsOf(place)?.isDirectory()) for (const name of readdirSync(place, "latin1")) check(`${path}/${name}`);
    else if (stamp && !leaving.has(keyOf(path, stamp))) obstacles.add(nameOf({ path }));
  };
  const additions = files.filter(({ after, original }) => after && !original);
  await forEachInSlices(additions, ({ path, after }) => {
    const folders = [...foldersAbove(path), ...(isSubmodule(after) ? [path] : [])];
    const first = folders.findIndex((folder) => !statsOf(placeOf(root, folder))?.isDirectory());
    if (first < 0) return isSubmodule(after) ? undefined : check(path);
    check(folders[first] as string);
    for (const folder of folders.slice(first)) newFolders.add(folder);
  });
  if (obstacles.size === 0) return [...newFolders];
  throw new Refusal(`these files would be overwritten: ${nameSome([...obstacles])}. Move them away, and try again.`);
}

/** Throws unless the files, whose stamps have been taken, still are as the index that `options` name has them. */
export async function confirmUnchanged(root: string, files: Change[], options: GitOptions): Promise<void> {
  const args = ["diff-files", "-z", "--name-only", "--ignore-submodules"];
  const differing = new Set(await gitList(root, args, { ...options, raw: true }));
  const changed = files.find(({ path }) => differing.has(path));
  if (changed) throw new CheckoutChanged(nameOf(changed));
}

/** Writes the new files into `folder`, and returns the steps with their stamps. `index` has the checkout's files. */
export async function stageFiles(
  repo: Repository,
  folder: string,
  index: string,
  files: FileStep[],
  earlier?: Earlier,
) {
  const staged = join(folder, PARTS.staged);
  const isWritten = ({ after }: Change) => after !== undefined && !isSubmodule(after);
  mkdirSync(staged);
  const restored = await restoreOriginals(staged, files, earlier);
  const written = files.filter((file) => isWritten(file) && !restored.has(file));
  await allSettled([checkOut(repo, staged, index, files, written), makeOriginalsFolders(folder, files)]);
  const steps: FileStep[] = [];
  await forEachInSlices(files, (file) => {
    const place = placeOf(staged, file.path);
    if (!restored.has(file)) keepPermissions(placeOf(repo.root, file.path), place, file);
    steps.push({ ...file, staged: isWritten(file) ? stampOf(place) : undefined });
  });
  return steps;
}

async function checkOut({ root, agentDir }: Repository, staged: string, index: string, all: Change[], files: Change[]) {
  if (files.length === 0) return;
  // Filters expect to run in the checkout, but there git would go by the attributes that are about to be replaced.
  const changesAttributes = all.some(({ path }) => /(^|\/)\.gitattributes$/.test(path));
  const args = ["checkout-index", "-z", "--stdin", ...(changesAttributes ? [] : [`--prefix=${staged}/`])];
  await withIndexCopy(agentDir, index, async (options) => {
    await setEntries(root, all, options);
    const env = { ...options.env, ...(changesAttributes && { GIT_WORK_TREE: staged }) };
    const exit = await runGit(root, args, {
      ...options,
      env,
      input: listInput(files.map(({ path }) => path)),
      raw: true,
    });
    // When a filter that is not marked as required fails, git writes the unfiltered file and succeeds.
    if (exit.code !== 0 || /^error: .*filter/m.test(exit.stderr)) throw gitError(args, exit);
  });
}

async function restoreOriginals(staged: string, files: FileStep[], earlier?: Earlier): Promise<Set<FileStep>> {
  const restored = new Set<FileStep>();
  if (!earlier) return restored;
  const earlierFiles = byPath(earlier.files);
  await forEachInSlices(files, (file) => {
    const { path, after } = file;
    const original = placeOf(join(earlier.folder, PARTS.originals), path);
    if (!isSameEntry(after, earlierFiles.get(path)?.before) || !statsOf(original)?.isFile()) return;
    mkdirSync(placeOf(staged, foldersAbove(path).at(-1) ?? ""), { recursive: true });
    copyFileSync(original, placeOf(staged, path), constants.COPYFILE_FICLONE);
    restored.add(file);
  });
  return restored;
}

async function makeOriginalsFolders(folder: string, files: FileStep[]): Promise<void> {
  const folders = new Set(files.flatMap(({ path, original }) => (original ? (foldersAbove(path).at(-1) ?? "") : [])));
  const originals = join(folder, PARTS.originals);
  await forEachInSlices(folders, (path) => mkdirSync(placeOf(originals, path), { recursive: true }));
}

/** Git knows only whether a file is executable, and would make a private file readable to all. */
function keepPermissions(original: Buffer, staged: Buffer, { before, after }: Change): void {
  const stats = isRegularFile(before) && isRegularFile(after) ? statsOf(original) : undefined;
  if (!stats?.isFile()) return;
  const mode = Number(stats.mode) & 0o777;
  const executable = after?.mode === "100755" ? (mode & 0o444) >> 2 : 0;
  chmodSync(staged, before?.mode === after?.mode ? mode : (mode & 0o666) | executable);
}

/** Saves what `undo` needs from git. */
export async function packObjects(root: string, folder: string, { files, index, work = [] }: Move): Promise<void> {
  const ids = new Set<string>();
  await forEachInSlices([...files, ...index, ...work], ({ before, after }) => {
    for (const entry of [before, after]) if (entry && !isSubmodule(entry)) ids.add(`${entry.id}\n`);
  });
  const input = [...ids].join("");
  const args = ["pack-objects", "--quiet", "--window=0", "--compression=1", join(folder, "pack")];
  const name = await git(root, args, { input, config: ["pack.packSizeLimit=0"] });
  await rename(join(folder, `pack-${name}.pack`), join(folder, PARTS.objects));
}
