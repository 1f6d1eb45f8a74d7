// What a child did to the changes that the user had not committed.

import { type Hunk, hunksOf, isSameHunk } from "./hunks.ts";
import { byPath, type Change, diffTrees, isRegularFile, isSameEntry, nameOf } from "./trees.ts";

/**
 * Names those of the user's `uncommitted` changes that further `changes` to their files would take out: whole
 * files, and hunks as `file:line`. To edit them, build on them or move them is not to take them out.
 */
export async function findTakenOut(root: string, uncommitted: Change[], changes: Change[]): Promise<string[]> {
  const users = byPath(uncommitted);
  const pairs = changes.flatMap((child) => {
    const user = users.get(child.path);
    return user ? { user, child } : [];
  });
  if (pairs.length === 0) return [];
  const userChanges = pairs.map(({ user }) => user);
  const [userHunks, allHunks] = await Promise.all([hunksOf(root, userChanges), hunksOf(root, changes)]);
  const childHunks = new Map(changes.map(({ path }, index) => [path, allHunks[index] ?? []]));
  const linesAddedBy = (isMeant: (change: Change) => boolean) =>
    new Set(meaningful(changes.filter(isMeant).flatMap(({ path }) => addedIn(childHunks.get(path)))));
  const [inNewFiles, anywhere] = [linesAddedBy(({ before }) => !before), linesAddedBy(() => true)];
  const newFiles = new Set(changes.map(({ before, after }) => !before && after?.id));

  return pairs.flatMap(({ user, child }, index) => {
    const [hunks, edits] = [userHunks[index] ?? [], childHunks.get(child.path) ?? []];
    const inSameFile = child.after ? new Set(meaningful(addedIn(edits))) : inNewFiles;
    // One line may well stand in another file by chance.
    const hasMoved = (lines: string[]) => hasMost(inSameFile, lines) || (lines.length > 1 && hasMost(anywhere, lines));
    const lost = hunks.filter((hunk) => isTakenOut(hunk, edits, hasMoved));
    const name = nameOf(child);
    if (!child.after || isSameEntry(child.after, user.before)) {
      const isRenamed = !child.after && newFiles.has(user.after?.id);
      return isRenamed || (hunks.length > 0 && lost.length === 0) ? [] : `${name} (${describeWhole(user)})`;
    }
    // Nothing shows whether a new binary file builds on the old one.
    const isReplaced = edits.length === 0 && user.after && child.after.id !== user.after.id;
    if (isReplaced && user.after?.id !== user.before?.id) return `${name} (replaced)`;
    const areFiles = isRegularFile(user.before) && isRegularFile(user.after);
    const losesMode = areFiles && user.before?.mode !== user.after?.mode && child.after.mode === user.before?.mode;
    return [...(losesMode ? [`${name} (its mode)`] : []), ...lost.map(({ newStart }) => `${name}:${newStart + 1}`)];
  });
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
    const removed = new Set(meaningful(childHunks[index]?.flatMap((hunk) => hunk.removed) ?? []));
    const isMoved = (own: string[]) => hasMost(removed, own) && hasMost(lines, own);
    const isRenamed = after && !edits[index]?.after && files.has(after.id);
    return isRenamed || userHunks[index]?.some(({ added }) => isMoved(meaningful(added))) ? path : [];
  });
}

function describeWhole({ before, after }: Change): string {
  if (!before) return "a new file";
  return after ? "all changes" : "its deletion";
}

/** `edits` are the child's to the file that has the user's `hunk`. */
function isTakenOut(hunk: Hunk, edits: Hunk[], hasMoved: (lines: string[]) => boolean): boolean {
  const end = hunk.newStart + hunk.added.length;
  const touching = edits.filter(
    ({ oldStart, removed }) => oldStart <= end && oldStart + removed.length >= hunk.newStart,
  );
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
  return !(changesLineAgain || hasMoved(own) || sharesMostWords(own, added));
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
