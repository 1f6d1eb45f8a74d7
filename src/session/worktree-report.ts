// What the main model reads about worktrees.

import type { WorktreeResult } from "../git/worktree.ts";
import type { Snapshot } from "../run/snapshot.ts";

/** Says where the run and its own children left work. */
export function worktreeLines({ worktree, childWorktrees = [] }: Snapshot): string[] {
  return [...(worktree ? [worktree] : []), ...childWorktrees].flatMap(whereIs);
}

export function whereIs({ path, branch, summary, apply, applyNew }: WorktreeResult): string[] {
  return [
    `Worktree: ${path} (branch ${branch})`,
    summary,
    apply && `Apply with: ${apply}`,
    applyNew && `If its earlier result is applied already: ${applyNew}`,
  ].flatMap((line) => line || []);
}
