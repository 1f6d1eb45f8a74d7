import { existsSync, lstatSync } from "node:fs";
import { dirname, join } from "node:path";
import { gitMaybe } from "./git.ts";
import { LIST_UNTRACKED } from "./snapshot.ts";

/** The absolute paths of the files in `cwd`'s repository that were written or deleted from the time `since` on. */
export async function filesChangedSince(cwd: string, since: number): Promise<string[]> {
  const root = await gitMaybe(cwd, ["rev-parse", "--show-toplevel"]);
  if (!root) return [];
  const deleted = ["-z", "--name-only", "--diff-filter=D"];
  const lists = await Promise.all([
    gitMaybe(root, [...LIST_UNTRACKED, "--cached"]),
    gitMaybe(root, ["diff-index", ...deleted, "--cached", "HEAD"]),
    gitMaybe(root, ["log", ...deleted, "--format=", `--since=@${Math.floor(since / 1000)}`]),
  ]);
  const names = new Set(lists.flatMap((list) => list?.split("\0").filter(Boolean) ?? []));
  return [...names].map((name) => join(root, name)).filter((path) => changedAt(path) >= since);
}

/** A file that is gone was deleted no later than the last change to the folder that held it. */
function changedAt(path: string): number {
  return existsSync(path) ? lstatSync(path).ctimeMs : changedAt(dirname(path));
}
