// The record of one landing. It is written before the first file moves, and goes to the trash when all have.

import { existsSync, lstatSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { codeOf } from "../../errors.ts";
import { replaceFile } from "../../files.ts";
import { forEachInSlices } from "../../waiting.ts";
import type { Change } from "../trees.ts";

/** What a landing's folder holds. */
export const PARTS = {
  /** The plan, while the landing is under way. */
  plan: "plan.jsonl",
  /** The plan, once all of it is done. */
  landed: "landed.jsonl",
  /** The plan, once `undo` has taken it back. */
  undone: "undone.jsonl",
  /** The new files, before they move into the checkout. */
  staged: "staged",
  /** The files that were moved out of the checkout. */
  originals: "originals",
  /** The contents of both sides as git has them, which its garbage collection cannot reach here. */
  objects: "objects.pack",
};

/** How a checkout is to change. */
export interface Move {
  files: Change[];
  index: Change[];
  head?: { branch: string; from: string; to: string };
  /** The changes of a worktree that this lands, as they are on its branch. Only such a landing can be undone. */
  work?: Change[];
}

export interface FileStep extends Change {
  /** The stamp of the file that is to move out, and of the one that is to move in. */
  original?: string;
  staged?: string;
}

export interface LandingPlan extends Move {
  root: string;
  /** The branch of the worktree that the work is from. */
  source: string;
  time: number;
  files: FileStep[];
  /** The folders that the checkout lacked. */
  newFolders: string[];
  /** The files that are in the index and, as outside a sparse checkout's cone, rightly not on disk. */
  hidden: string[];
}

/** A plan is stored with a line of JSON for each item of these, so that a long one is read and written in slices. */
const LISTS = ["files", "index", "work"] as const;

export async function writePlan(folder: string, plan: LandingPlan): Promise<void> {
  const lines = [JSON.stringify({ ...plan, files: [], index: [], work: plan.work && [] })];
  for (const list of LISTS) await forEachInSlices(plan[list] ?? [], (item) => lines.push(JSON.stringify([list, item])));
  await replaceFile(join(folder, PARTS.plan), lines.join("\n"));
}

export async function readPlan(folder: string, part: string): Promise<LandingPlan | undefined> {
  const file = join(folder, part);
  if (!existsSync(file)) return undefined;
  const [first = "", ...lines] = (await readFile(file, "utf8")).split("\n");
  const plan: LandingPlan = JSON.parse(first);
  await forEachInSlices(lines, (line) => {
    const [list, item]: [(typeof LISTS)[number], Change] = JSON.parse(line);
    plan[list]?.push(item);
  });
  return plan;
}

/** Text that changes when the file is written or replaced, and not when it is moved. */
export function stampOf(place: Buffer): string | undefined {
  const stats = statsOf(place);
  return stats && `${stats.ino}:${stats.size}:${stats.mtimeNs}:${stats.mode}`;
}

/** Undefined when nothing is there, which includes a path below a file. */
export function statsOf(place: Buffer) {
  try {
    return lstatSync(place, { bigint: true, throwIfNoEntry: false });
  } catch (error) {
    if (codeOf(error) === "ENOTDIR") return undefined;
    throw error;
  }
}

/** The folders that `path` lies in, outermost first. */
export function foldersAbove(path: string): string[] {
  return Array.from(path.matchAll(/\//g), ({ index }) => path.slice(0, index));
}

/** Thrown when a landing has changed nothing. `reason` is the rest of a sentence. */
export class Refusal extends Error {
  readonly reason: string;

  constructor(reason: string) {
    super(`Nothing was applied, because ${reason}`);
    this.reason = reason;
  }
}

/** Thrown when the checkout is no longer as it was read. The landing then starts again. */
export class CheckoutChanged extends Error {}
