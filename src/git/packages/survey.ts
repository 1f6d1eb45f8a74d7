import { lstatSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { codeOf } from "../../errors.ts";
import { forEachInSlices } from "../../waiting.ts";

const BLOCK_BYTES = 4096;

/** What a folder of packages holds. Paths start from that folder. */
export interface Survey {
  /** The room that a copy takes. */
  bytes: number;
  /** The number of files outside `.bin` folders. */
  packageFiles: number;
  links: string[];
  /** The files in `.bin` folders. */
  programs: string[];
  unreadable: string[];
}

export async function survey(top: string, signal?: AbortSignal): Promise<Survey> {
  const found: Survey = { bytes: 0, packageFiles: 0, links: [], programs: [], unreadable: [] };
  const entriesIn = (folder: string) => {
    try {
      return readdirSync(join(top, folder), { withFileTypes: true });
    } catch (error) {
      if (codeOf(error) === "EACCES") found.unreadable.push(folder);
      else if (codeOf(error) !== "ENOENT") throw error;
      return [];
    }
  };
  // The list grows while it is walked.
  const folders = [""];
  await forEachInSlices(folders, (folder) => {
    signal?.throwIfAborted();
    found.bytes += BLOCK_BYTES;
    for (const entry of entriesIn(folder)) {
      const path = folder ? `${folder}/${entry.name}` : entry.name;
      if (entry.isDirectory()) folders.push(path);
      else if (entry.isSymbolicLink()) found.links.push(path);
      else {
        const size = lstatSync(`${top}/${path}`, { throwIfNoEntry: false })?.size ?? 0;
        found.bytes += Math.ceil(size / BLOCK_BYTES) * BLOCK_BYTES;
        if (basename(folder) === ".bin") found.programs.push(path);
        else found.packageFiles++;
      }
    }
  });
  return found;
}
