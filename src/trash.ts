// A folder under Pi's agent folder in which removed work can be recovered for a while.

import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { cp, mkdir, mkdtemp, rename, rm, writeFile } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { codeOf } from "./errors.ts";
import { entriesOf } from "./files.ts";
import { ignoreError } from "./log.ts";

export const TRASH_DAYS = 14;
const DAY_MS = 24 * 60 * 60 * 1000;
/** An entry's name starts with the day on which it was made. Names that start with this day have expired. */
const LONG_AGO = "1970-01-01";
const FORCE = { recursive: true, force: true, maxRetries: 3 };

/** Moves a file or folder into a new trash entry, and returns its path there. */
export async function moveToTrash(agentDir: string, path: string): Promise<string> {
  const destination = join(await createTrashEntry(agentDir, basename(path)), basename(path));
  await move(path, destination);
  return destination;
}

/** Makes an empty private folder in the trash, with `label` in its name. */
export async function createTrashEntry(agentDir: string, label: string): Promise<string> {
  const today = new Date().toISOString().slice(0, LONG_AGO.length);
  return mkdtemp(join(await createIgnoredFolder(trashFolder(agentDir)), today + namePart(label)));
}

/** The entries that were made with `label`. */
export function trashEntries(agentDir: string, label: string): string[] {
  return entriesOf(trashFolder(agentDir)).filter((entry) => basename(entry).includes(namePart(label)));
}

function namePart(label: string): string {
  return `-${label.replace(/[^\w.-]+/g, "-").slice(0, 60)}-`;
}

/** Moves a file or folder, to another file system too. Links are moved and never followed. */
export async function move(source: string, destination: string): Promise<void> {
  await mkdir(dirname(destination), { recursive: true });
  try {
    await rename(source, destination);
  } catch (error) {
    if (codeOf(error) !== "EXDEV") throw error;
    await cp(source, destination, { recursive: true, verbatimSymlinks: true, preserveTimestamps: true });
    await rm(source, FORCE);
  }
}

/** Takes a folder away at once and deletes it afterwards, without following links. A sweep finishes what is left. */
export async function deleteFolder(agentDir: string, path: string): Promise<void> {
  const expired = join(await createIgnoredFolder(trashFolder(agentDir)), `${LONG_AGO}-${randomUUID()}`);
  try {
    await rename(path, expired);
  } catch (error) {
    if (codeOf(error) === "EXDEV") return rm(path, FORCE);
    if (codeOf(error) === "ENOENT") return;
    throw error;
  }
  const onError = ignoreError("deleting a folder");
  // On a large tree, Node's own rm would hold up every other file operation of this process.
  if (process.platform === "win32") rm(expired, FORCE).catch(onError);
  else spawn("rm", ["-rf", expired], { cwd: "/", stdio: "ignore" }).on("error", onError).unref();
}

/** Deletes the entries that have been in the trash for over `TRASH_DAYS` whole days. */
export async function sweepTrash(agentDir: string): Promise<void> {
  for (const entry of entriesOf(trashFolder(agentDir))) {
    const day = /^\d{4}-\d\d-\d\d(?=-)/.exec(basename(entry))?.[0];
    if (!day || Date.now() < Date.parse(day) + (TRASH_DAYS + 1) * DAY_MS) continue;
    await rm(entry, FORCE).catch(ignoreError("emptying the trash"));
  }
}

/** Makes a private folder that git ignores, since some people keep Pi's agent folder in a repository. */
export async function createIgnoredFolder(path: string): Promise<string> {
  if (await mkdir(path, { recursive: true, mode: 0o700 })) await writeFile(join(path, ".gitignore"), "*\n");
  return path;
}

function trashFolder(agentDir: string): string {
  return resolve(agentDir, "subagent-trash");
}
