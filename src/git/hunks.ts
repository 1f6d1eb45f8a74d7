// Changes line by line. Each character of a line is one byte, and a line includes its line break.

import { forEachInSlices } from "../waiting.ts";
import { git, listInput } from "./git.ts";
import { type Change, type Entry, isRegularFile } from "./trees.ts";

/** Neighbouring lines that changed, without context. */
export interface Hunk {
  /** How many lines come before it in the old file, and in the new one. */
  oldStart: number;
  newStart: number;
  removed: string[];
  added: string[];
}

/** The hunks of each change. A binary file or a link has none. */
export async function hunksOf(root: string, changes: Pick<Change, "before" | "after">[]): Promise<Hunk[][]> {
  if (changes.length === 0) return [];
  // In trees whose files are numbered, no name needs quoting and no attribute applies.
  const treeOf = (entries: (Entry | undefined)[]) => {
    const records = entries.flatMap((entry, index) =>
      isRegularFile(entry) ? `100644 blob ${entry.id}\t${index}` : [],
    );
    return git(root, ["mktree", "-z"], { input: listInput(records) });
  };
  const sides = [changes.map(({ before }) => before), changes.map(({ after }) => after)];
  const trees = await Promise.all(sides.map(treeOf));
  const patch = await git(root, ["diff-tree", "-U0", ...trees], { raw: true, env: { GIT_DIFF_OPTS: undefined } });
  const hunks = await parsePatch(patch);
  return changes.map((_, index) => hunks.get(index) ?? []);
}

async function parsePatch(patch: string): Promise<Map<number, Hunk[]>> {
  const files = new Map<number, Hunk[]>();
  let hunks: Hunk[] = [];
  await forEachInSlices(patch.matchAll(/([^\n]*)\n(\\[^\n]*\n)?/g), ([, line = "", lacksLineBreak]) => {
    const file = /^diff --git a\/(\d+)/.exec(line);
    const header = /^@@ -(\d+)(,0)?\S* \+(\d+)(,0)?/.exec(line);
    if (file) {
      hunks = [];
      files.set(Number(file[1]), hunks);
    } else if (header) {
      // A header gives the first line of a range, or the line before an empty one.
      const [, oldLine, oldIsEmpty, newLine, newIsEmpty] = header;
      const oldStart = Number(oldLine) - (oldIsEmpty ? 0 : 1);
      const newStart = Number(newLine) - (newIsEmpty ? 0 : 1);
      hunks.push({ oldStart, newStart, removed: [], added: [] });
    } else {
      hunks.at(-1)?.[line.startsWith("-") ? "removed" : "added"].push(line.slice(1) + (lacksLineBreak ? "" : "\n"));
    }
  });
  return files;
}

export function isSameHunk(one: Hunk, other: Hunk): boolean {
  const textOf = ({ oldStart, removed, added }: Hunk) => JSON.stringify([oldStart, removed, added]);
  return textOf(one) === textOf(other);
}

/** Makes two sets of changes to `text`, or returns undefined when both change one line or insert at one place. */
export function applyBoth(text: string, ours: Hunk[], theirs: Hunk[]): string | undefined {
  const lines = text.match(/[^\n]*\n|[^\n]+/g) ?? [];
  const hunks = [...ours, ...theirs].sort((a, b) => a.oldStart - b.oldStart || a.removed.length - b.removed.length);
  const pieces: string[][] = [];
  let position = 0;
  let previous: Hunk | undefined;
  for (const hunk of hunks) {
    if (previous && isSameHunk(previous, hunk)) continue;
    const isSecondInsertion = hunk.oldStart === previous?.oldStart && hunk.removed.length === 0;
    if (hunk.oldStart < position || isSecondInsertion) return undefined;
    pieces.push(lines.slice(position, hunk.oldStart), hunk.added);
    position = hunk.oldStart + hunk.removed.length;
    previous = hunk;
  }
  const result = [...pieces.flat(), ...lines.slice(position)];
  // A line that had ended the file without a line break may now have another after it.
  return result.map((line, index) => (index < result.length - 1 && !line.endsWith("\n") ? `${line}\n` : line)).join("");
}
