// The short part of a landing, which only renames files, and its reverse. Neither ever writes over a file.

import { linkSync, mkdirSync, readdirSync, renameSync, rmdirSync, unlinkSync } from "node:fs";
import { join } from "node:path";
import { codeOf } from "../../errors.ts";
import { forEachInSlices } from "../../waiting.ts";
import { isSubmodule, nameOf, placeOf } from "../trees.ts";
import {
  CheckoutChanged,
  type FileStep,
  foldersAbove,
  type LandingPlan,
  PARTS,
  Refusal,
  stampOf,
  statsOf,
} from "./plan.ts";

/** The three places that a file of a landing can be in. */
export function placesOf(root: string, folder: string, { path }: FileStep) {
  return {
    target: placeOf(root, path),
    staged: placeOf(join(folder, PARTS.staged), path),
    original: placeOf(join(folder, PARTS.originals), path),
  };
}

export async function swapFiles(root: string, folder: string, { files, newFolders }: LandingPlan): Promise<void> {
  // A file is checked after it has moved, when nobody can save it under its name any more.
  const checkOriginal = (step: FileStep) => {
    if (step.original !== stampOf(placesOf(root, folder, step).original)) throw new CheckoutChanged(nameOf(step));
  };
  const swap = (step: FileStep) => {
    const { target, staged, original } = placesOf(root, folder, step);
    try {
      if (step.original) renameSync(target, original);
      if (step.original) checkOriginal(step);
      if (step.staged) moveIfFree(staged, target);
    } catch (error) {
      if (codeOf(error) === "EXDEV") {
        throw new Refusal(`${nameOf(step)} is on a mount of its own; use the result's "Apply with" command instead.`);
      }
      throw /^(ENOENT|EEXIST|ENOTEMPTY)$/.test(codeOf(error) ?? "") ? new CheckoutChanged(nameOf(step)) : error;
    }
  };
  // Deletions go first, since a file may give way to a folder or a folder to a file.
  await forEachInSlices(deletionsOf(files), swap);
  await forEachInSlices(newFolders, (path) => mkdirSync(placeOf(root, path), { recursive: true }));
  await forEachInSlices(writesOf(files), swap);
  // A program that had a file open may have written to it since.
  await forEachInSlices(files, (step) => step.original && checkOriginal(step));
}

/**
 * Puts back whatever `swapFiles` has done, and is safe to repeat. Returns the files that someone has written since,
 * which stay as they are.
 */
export async function reverseSwap(root: string, folder: string, { files, newFolders }: LandingPlan) {
  const written = new Set<FileStep>();
  const restore = (step: FileStep) => {
    const { target, original } = placesOf(root, folder, step);
    if (!step.original || !statsOf(original)) return;
    if (stampOf(original) === stampOf(target)) return unlinkSync(original);
    try {
      mkdirSync(placeOf(root, foldersAbove(step.path).at(-1) ?? ""), { recursive: true });
      moveIfFree(original, target);
    } catch (error) {
      if (!/^(EEXIST|ENOTEMPTY|ENOTDIR)$/.test(codeOf(error) ?? "")) throw error;
      written.add(step);
    }
  };
  await forEachInSlices(writesOf(files), (step) => {
    if (!takeBack(root, folder, step)) written.add(step);
    restore(step);
  });
  await forEachInSlices(newFolders.toSorted().reverse(), (path) => removeIfEmpty(placeOf(root, path)));
  await forEachInSlices(deletionsOf(files), restore);
  return [...written];
}

/** Moves a new file out of the checkout again. Returns false if it has been written there. */
function takeBack(root: string, folder: string, step: FileStep): boolean {
  const { target, staged } = placesOf(root, folder, step);
  if (statsOf(staged) && stampOf(staged) === stampOf(target)) unlinkSync(staged);
  if (statsOf(staged) || !statsOf(target)) return true;
  if (stampOf(target) !== step.staged) return false;
  renameSync(target, staged);
  if (stampOf(staged) === step.staged) return true;
  moveIfFree(staged, target);
  return false;
}

/** Removes the folders that deletions have left empty, as git does. */
export async function removeEmptiedFolders(root: string, { files }: LandingPlan): Promise<void> {
  const deleted = files.filter(({ after }) => !after);
  const folders = deleted.flatMap(({ path, before }) => [
    ...foldersAbove(path),
    ...(isSubmodule(before) ? [path] : []),
  ]);
  const cwd = process.cwd();
  await forEachInSlices([...new Set(folders)].sort().reverse(), (path) => {
    if (join(root, nameOf({ path })) !== cwd) removeIfEmpty(placeOf(root, path));
  });
}

/** Moves a file, or throws EEXIST when another is there. A rename would replace that one, where a hard link fails. */
export function moveIfFree(source: Buffer, destination: Buffer): void {
  if (statsOf(destination)?.isDirectory()) removeEmptyTree(destination);
  if (statsOf(source)?.isFile() && tryLink(source, destination)) unlinkSync(source);
  else if (statsOf(destination)) throw Object.assign(new Error(`${destination} exists.`), { code: "EEXIST" });
  else renameSync(source, destination);
}

function tryLink(source: Buffer, destination: Buffer): boolean {
  try {
    linkSync(source, destination);
    return true;
  } catch {
    // Something is there, or the file system has no hard links.
    return false;
  }
}

function removeEmptyTree(folder: Buffer): void {
  for (const name of readdirSync(folder, "buffer")) {
    const entry = Buffer.concat([folder, Buffer.from("/"), name]);
    if (statsOf(entry)?.isDirectory()) removeEmptyTree(entry);
  }
  rmdirSync(folder);
}

function removeIfEmpty(folder: Buffer): void {
  if (statsOf(folder)?.isDirectory() && readdirSync(folder).length === 0) rmdirSync(folder);
}

const deletionsOf = (files: FileStep[]) => files.filter(({ staged }) => !staged);
const writesOf = (files: FileStep[]) => files.filter(({ staged }) => staged);
