import { randomUUID } from "node:crypto";
import {
  closeSync,
  existsSync,
  lstatSync,
  openSync,
  readdirSync,
  readFileSync,
  readSync,
  realpathSync,
  statSync,
} from "node:fs";
import { rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";

export function isFile(path: string): boolean {
  return existsSync(path) && statSync(path).isFile();
}

export function isFolder(path: string): boolean {
  return existsSync(path) && statSync(path).isDirectory();
}

export function isLink(path: string): boolean {
  try {
    return lstatSync(path).isSymbolicLink();
  } catch {
    // The text need not be a path at all.
    return false;
  }
}

/** A path that is no file has no text. */
export function textOf(path: string): string {
  return isFile(path) ? readFileSync(path, "utf8") : "";
}

/** The paths in a folder. A path that is no folder has none. */
export function entriesOf(dir: string): string[] {
  return isFolder(dir) ? readdirSync(dir).map((name) => join(dir, name)) : [];
}

/** A path that does not exist stays as it is. */
export function realPathOf(path: string): string {
  return existsSync(path) ? realpathSync.native(path) : path;
}

/** Whether `dir` is the root of a git checkout. */
export function isCheckout(dir: string): boolean {
  return existsSync(join(dir, ".git"));
}

export function readBytes(file: string, start: number, end: number): Buffer {
  const bytes = Buffer.allocUnsafe(end - start);
  const descriptor = openSync(file, "r");
  try {
    return bytes.subarray(0, readSync(descriptor, bytes, 0, bytes.length, start));
  } finally {
    closeSync(descriptor);
  }
}

/** Writes all or nothing, so that a full disk or a crash leaves no half of a file. */
export async function replaceFile(file: string, content: string | Buffer): Promise<void> {
  const draft = `${file}.${randomUUID()}.draft`;
  try {
    await writeFile(draft, content, { mode: 0o600 });
    await rename(draft, file);
  } catch (error) {
    await rm(draft, { force: true });
    throw error;
  }
}
