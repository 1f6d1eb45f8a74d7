// What a child did to the changes that the user had not committed.

import { git } from "./git.ts";
import { type Hunk, hunksOf, isSameHunk } from "./hunks.ts";
import { byPath, type Change, diffTrees, isRegularFile, isSameEntry, nameOf } from "./trees.ts";

/**
 * Names those of the user's `uncommitted` changes that further `changes`, between the two `trees`, would take out: whole
 * files, and hunks as `file:line`. To edit them, build on them or move them is not to take them out.
 */
export async function findTakenOut(root: string, uncommitted: Change[], changes: Change[], trees: string[]) {
  const users = byPath(uncommitted);
  const touching = changes.filter(({ path }) => users.has(path));
  if (touching.length === 0) return [];
  const childs = touching.every(({ after }) => after) ? touching : await followRenames(root, touching, changes, trees);
  const userChanges = childs.flatMap(({ path }) => users.get(path) ?? []);
  const [userHunks, childHunks, allHunks] = await Promise.all([
    hunksOf(root, userChanges),
    hunksOf(root, childs),
    hunksOf(root, changes),
  ]);
  const anywhere = new Set(meaningful(addedIn(allHunks.flat())));

  return childs.flatMap((child, index) => {
    const user = userChanges[index] as Change;
    const [hunks, edits] = [userHunks[index] ?? [], childHunks[index] ?? []];
    const inSameFile = new Set(meaningful(addedIn(edits)));
    const lost = hunks.filter((hunk) => isTakenOut(hunk, edits, inSameFile, anywhere));
    const name = nameOf(child);
    if (!child.after || isSameEntry(child.after, user.before)) {
      return hunks.length > 0 && lost.length === 0 ? [] : `${name} (${describeWhole(user)})`;
    }
    // Nothing shows whether a new binary file builds on the old one.
    const isReplaced = edits.length === 0 && user.after && child.after.id !== user.after.id;
    if (isReplaced && user.after?.id !== user.before?.id) return `${name} (replaced)`;
    const areFiles = isRegularFile(user.before) && isRegularFile(user.after);
    const losesMode = areFiles && user.before?.mode !== user.after?.mode && child.after.mode === user.before?.mode;
    return [...(losesMode ? [`${name} (its mode)`] : []), ...lost.map(({ newStart }) => `${name}:${newStart + 1}`)];
  });
}

/** Gives each of `some` that git takes for renamed the content that it has under its new name. */
async function followRenames(root: string, some: Change[], all: Change[], trees: string[]): Promise<Change[]> {
  const args = ["diff-tree", "-r", "-z", "-M", "--name-status", "--diff-filter=R", ...trees];
  const renames = (await git(root, args, { raw: true })).matchAll(/R\d+\0([^\0]+)\0([^\0]+)\0/g);
  const changes = byPath(all);
  const contents = new Map(Array.from(renames, ([, from, to = ""]) => [from, changes.get(to)?.after]));
  return some.map((change) => ({ ...change, after: change.after ?? contents.get(change.path) }));
}

/** The paths of the user's `uncommitted` changes that the child's `work` has moved into what is to be `committed`. */
export async function findMovedInto(root: string, uncommitted: Change[], work: Change[], committed: Change[]) {
  const childs = byPath(work);
  const touched = uncommitted.filter(({ path }) => childs.has(path));
  if (touched.length === 0) return [];
  const edits = touched.flatMap(({ path }) => childs.get(path) ?? []);
  const [userHunks, childHunks, committedHunks] = await Promise.all([
    hunksOf(root, touched),
    hunksOf(root, edits),
    hunksOf(root, committed),
  ]);
  const lines = new Set(meaningful(addedIn(committedHunks.flat())));
  const files = new Set(committed.map(({ after }) => after?.id));
  return touched.flatMap(({ path, after }, index) => {
    const isMoved = (hunk: Hunk) => {
      const removed = editsAt(hunk, childHunks[index] ?? []).flatMap((edit) => edit.removed);
      return [new Set(meaningful(removed)), lines].every((known) => hasMost(known, meaningful(hunk.added)));
    };
    const isRenamed = after && !edits[index]?.after && files.has(after.id);
    return isRenamed || userHunks[index]?.some(isMoved) ? path : [];
  });
}

function describeWhole({ before, after }: Change): string {
  if (!before) return "a new file";
  return after ? "all changes" : "its deletion";
}

/** Those of the child's `edits` to a file that overlap the user's `hunk` in it, or border on it. */
function editsAt({ newStart, added }: Hunk, edits: Hunk[]): Hunk[] {
  return edits.filter(
    ({ oldStart, removed }) => oldStart <= newStart + added.length && oldStart + removed.length >= newStart,
  );
}

/** The two sets have the lines that the child adds to this file, and to any. */
function isTakenOut(hunk: Hunk, edits: Hunk[], inSameFile: Set<string>, anywhere: Set<string>): boolean {
  const touching = editsAt(hunk, edits);
  const removed = touching.flatMap((edit) => edit.removed);
  const added = touching.flatMap((edit) => edit.added);
  const isRestored = hunk.removed.length > 0 && includesAll(added, hunk.removed);
  if (hunk.added.length === 0) return isRestored;

  // Blank lines and braces are alike everywhere, so they say nothing about whose lines stay.
  const own = meaningful(hunk.added);
  if (own.length === 0) return includesAll(removed, hunk.added) && (isRestored || added.length === 0);
  if (!includesAll(meaningful(removed), own)) return false;
  if (isRestored) return true;
  const changesLineAgain = hunk.removed.length > 0 && hunk.added.length === 1 && added.length > 0;
  // One line may well stand in another file by chance, so it counts as moved only with the lines around it.
  const block = own.length > 1 ? own : meaningful(removed);
  const hasMoved = hasMost(inSameFile, own) || (block.length > 1 && hasMost(anywhere, own) && hasMost(anywhere, block));
  return !(changesLineAgain || hasMoved || sharesMostWords(own, added));
}

/** Whether `tip`, which does not descend from `base`, has any of the changes from `common` to `base` all the same. */
export async function carriesChanges(root: string, common: string, base: string, tip: string): Promise<boolean> {
  const [inBase, inTip] = await Promise.all([diffTrees(root, common, base), diffTrees(root, common, tip).then(byPath)]);
  const users = inBase.filter(({ path }) => inTip.has(path));
  const childs = users.flatMap(({ path }) => inTip.get(path) ?? []);
  if (users.some(({ after }, index) => isSameEntry(after, childs[index]?.after))) return true;
  const [userHunks, childHunks] = await Promise.all([hunksOf(root, users), hunksOf(root, childs)]);
  return userHunks.some((hunks, index) => {
    const others = childHunks[index] ?? [];
    const lines = new Set(meaningful(addedIn(others)));
    const isCarried = (hunk: Hunk) =>
      meaningful(hunk.added).some((line) => lines.has(line)) || others.some((other) => isSameHunk(hunk, other));
    return hunks.some(isCarried);
  });
}

const WORD = /[\w\x80-\xff]+/g;

/** The lines that have a word, without their indentation. */
function meaningful(lines: string[]): string[] {
  return lines.filter((line) => line.search(WORD) >= 0).map((line) => line.trim());
}

function addedIn(hunks: Hunk[] = []): string[] {
  return hunks.flatMap(({ added }) => added);
}

function hasMost(known: Set<string>, lines: string[]): boolean {
  return lines.filter((line) => known.has(line)).length * 2 > lines.length;
}

function includesAll(lines: string[], wanted: string[]): boolean {
  const known = new Set(lines);
  return wanted.every((line) => known.has(line));
}

function sharesMostWords(lines: string[], replacement: string[]): boolean {
  const words = lines.join("\n").match(WORD) ?? [];
  const kept = new Set(replacement.join("\n").match(WORD));
  return words.filter((word) => kept.has(word)).length * 2 >= words.length;
}
