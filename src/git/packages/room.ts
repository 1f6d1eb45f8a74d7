// Keeps copies of packages from filling the disk.

import { randomUUID } from "node:crypto";
import { constants, statfsSync, statSync } from "node:fs";
import { copyFile, rm } from "node:fs/promises";
import { join } from "node:path";

const MEGABYTE = 1024 * 1024;
/** What stays free for the child's own work and for everything else: this much, or a tenth of a small disk. */
const RESERVE_BYTES = 1024 * MEGABYTE;
const HOW_TO_DO_WITHOUT =
  'Free some space, or have the user set "copyPackages": false under "subagent" in settings.json.';

/** The copies that this process is making, with the bytes that each will take. */
const underWay = new Map<Promise<unknown>, number>();

/** Runs `copy` once `folder` has room for its `bytes`, and throws if it will not have. */
export async function withRoom(folder: string, bytes: number, copy: () => Promise<void>): Promise<void> {
  while (bytes + [...underWay.values()].reduce((sum, each) => sum + each, 0) > roomIn(folder)) {
    if (underWay.size === 0) {
      const [needed, left] = [bytes, Math.max(0, roomIn(folder))].map((size) => Math.ceil(size / MEGABYTE));
      throw noRoom(`they take ${needed} MB, and ${folder} has ${left} MB to spare`);
    }
    // A part of what those need is on the disk already, and has been counted twice.
    await Promise.allSettled([Promise.race(underWay.keys())]);
  }
  const copying: Promise<void> = copy().finally(() => underWay.delete(copying));
  underWay.set(copying, bytes);
  await copying.catch((error) => {
    throw /ENOSPC|EDQUOT|No space left|quota exceeded/i.test(String(error)) ? noRoom(`${folder} ran out of it`) : error;
  });
}

/** Whether a copy of `file` in `folder` shares its blocks with the original. */
export async function canClone(file: string, folder: string): Promise<boolean> {
  // Node cannot clone on macOS, where `cp` does so within any APFS volume.
  if (process.platform === "darwin") return statSync(file).dev === statSync(folder).dev;
  const probe = join(folder, randomUUID());
  const [result] = await Promise.allSettled([copyFile(file, probe, constants.COPYFILE_FICLONE_FORCE)]);
  await rm(probe, { force: true });
  return result.status === "fulfilled";
}

function roomIn(folder: string): number {
  const { bavail, blocks, bsize } = statfsSync(folder);
  return bavail * bsize - Math.min(RESERVE_BYTES, (blocks * bsize) / 10);
}

function noRoom(cause: string): Error {
  return new Error(`There is no room for the worktree's copy of node_modules: ${cause}. ${HOW_TO_DO_WITHOUT}`);
}
