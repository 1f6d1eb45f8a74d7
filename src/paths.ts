// Paths as text. Nothing here looks at the disk.
import { homedir } from "node:os";
import { dirname, isAbsolute, relative, resolve, sep, win32 } from "node:path";
import { fileURLToPath } from "node:url";

/** Expands `~`, and on Windows the drives of Git Bash, Cygwin and WSL. */
export function expandHome(path: string): string {
  const drive = process.platform === "win32" && /^\/(?:mnt\/|cygdrive\/)?([a-z])(?:\/(.*))?$/i.exec(path);
  if (drive) return win32.join(`${drive[1]?.toUpperCase()}:\\`, drive[2] ?? "");
  return path.replace(/^~(?=$|[\\/])/, () => homedir());
}

/** Makes a path absolute, as Pi's tools do. */
export function resolvePath(path: string, cwd: string): string {
  return path.startsWith("file://") ? fileURLToPath(path) : resolve(cwd, expandHome(path));
}

/** Whether `path` is the folder `dir` or lies below it. Both are compared as written, so pass real paths. */
export function isInside(dir: string, path: string): boolean {
  const route = relative(dir, path);
  return route !== ".." && !route.startsWith(`..${sep}`) && !isAbsolute(route);
}

/** The place below `to` that corresponds to `path` below `from`. */
export function movedPath(path: string, from: string, to: string): string {
  return resolve(to, relative(from, path));
}

/** `path` itself, and then each folder above it. */
export function ancestorsOf(path: string): string[] {
  return dirname(path) === path ? [path] : [path, ...ancestorsOf(dirname(path))];
}
