import { lstatSync } from "node:fs";
import { join } from "node:path";
import { textOf } from "../files.ts";
import { nameSome } from "../text.ts";
import { gitList } from "./git.ts";
import type { Worktree } from "./worktree.ts";

export function conflictsIn(path: string): Promise<string[]> {
  return gitList(path, ["diff", "-z", "--name-only", "--diff-filter=U"]);
}

/**
 * Throws when a conflict is not resolved. A sandbox may forbid `git add`, so a changed file without markers counts as
 * resolved. A binary file, or one that one side deleted, never had markers.
 */
export async function checkResolved({ path, gitDir }: Worktree): Promise<void> {
  const changedAt = (file: string) => lstatSync(file, { throwIfNoEntry: false })?.ctimeMs;
  const stoppedAt = changedAt(join(gitDir, "MERGE_MSG")) ?? 0;
  const isUntouched = (file: string) => (changedAt(file) ?? Number.POSITIVE_INFINITY) <= stoppedAt;
  const isOpen = (file: string) => isUntouched(file) || /^(<{7}|>{7}) /m.test(textOf(file));
  const unresolved = (await conflictsIn(path)).filter((file) => isOpen(join(path, file)));
  const advice = "Edit or delete those files in the worktree, or mark them with `git add`.";
  if (unresolved.length > 0) throw new Error(`Conflicts are not resolved in: ${nameSome(unresolved)}. ${advice}`);
}
