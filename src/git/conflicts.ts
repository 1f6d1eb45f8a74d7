import { lstatSync } from "node:fs";
import { join } from "node:path";
import { textOf } from "../files.ts";
import { nameSome } from "../text.ts";
import { pendingBase } from "./base.ts";
import { gitList } from "./git.ts";
import type { Worktree } from "./worktree.ts";

const MARKER = "^(<{7}|>{7}) ";

export function conflictsIn(path: string): Promise<string[]> {
  return gitList(path, ["diff", "-z", "--name-only", "--diff-filter=U"]);
}

/**
 * Throws when a conflict is not resolved. A sandbox may forbid `git add`, so a changed file without markers counts as
 * resolved. A binary file, or one that one side deleted, never had markers.
 */
export async function checkResolved(worktree: Worktree): Promise<void> {
  const { path, gitDir } = worktree;
  const nextBase = await pendingBase(worktree);
  const changedAt = (file: string) => lstatSync(file, { throwIfNoEntry: false })?.ctimeMs;
  const stoppedAt = changedAt(join(gitDir, "MERGE_MSG")) ?? 0;
  const isUntouched = (file: string) => (changedAt(file) ?? Number.POSITIVE_INFINITY) <= stoppedAt;
  const hasMarkers = (file: string) => new RegExp(MARKER, "m").test(textOf(join(path, file)));
  const unmerged = (await conflictsIn(path)).filter((file) => isUntouched(join(path, file)) || hasMarkers(file));
  // In a merge that we asked for, adding or committing a file does not make its markers go away.
  const marked = nextBase ? await gitList(path, ["diff", "-z", "--name-only", `-G${MARKER}`, nextBase, "--"]) : [];
  const unresolved = [...new Set([...unmerged, ...marked.filter(hasMarkers)])];
  const advice = "Edit or delete those files in the worktree; keep one that has no markers with `git add`.";
  if (unresolved.length > 0) throw new Error(`Conflicts are not resolved in: ${nameSome(unresolved)}. ${advice}`);
}
