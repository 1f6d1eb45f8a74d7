import { closeSync, existsSync, openSync, readdirSync, readSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute, join, relative, sep, win32 } from "node:path";

export function readBytes(file: string, start: number, end: number): Buffer {
  const bytes = Buffer.allocUnsafe(end - start);
  const descriptor = openSync(file, "r");
  try {
    return bytes.subarray(0, readSync(descriptor, bytes, 0, bytes.length, start));
  } finally {
    closeSync(descriptor);
  }
}

/** Reads a path as Pi's tools do: with `~`, and on Windows with the drives of Git Bash, Cygwin and WSL. */
export function expandHome(path: string): string {
  const drive = process.platform === "win32" && /^\/(?:mnt\/|cygdrive\/)?([a-z])(?:\/(.*))?$/i.exec(path);
  if (drive) return win32.join(`${drive[1]?.toUpperCase()}:\\`, drive[2] ?? "");
  return path.replace(/^~(?=$|[\\/])/, () => homedir());
}

/** Whether `path` is the folder `dir` or lies below it. Both are compared as written, so pass real paths. */
export function isInside(dir: string, path: string): boolean {
  const route = relative(dir, path);
  return route !== ".." && !route.startsWith(`..${sep}`) && !isAbsolute(route);
}

/** The paths in a folder. A path that is no folder has none. */
export function entriesOf(dir: string): string[] {
  return existsSync(dir) && statSync(dir).isDirectory() ? readdirSync(dir).map((name) => join(dir, name)) : [];
}
