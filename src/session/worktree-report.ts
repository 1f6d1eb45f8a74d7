// What the main model and the user read about worktrees.

import { existsSync } from "node:fs";
import { isCheckout, realPathOf } from "../files.ts";
import type { Worktree } from "../git/worktree.ts";
import type { Disposal, WorktreeResult } from "../library.d.ts";
import { ancestorsOf } from "../paths.ts";
import type { Snapshot } from "../run/snapshot.ts";
import { shellWord } from "../shell.ts";
import { count, nameSome, present } from "../text.ts";
import { TRASH_DAYS } from "../trash.ts";

/** Says where the run and its own children left work that is still there. */
export function worktreeLines({ id, status, worktree, childWorktrees = [] }: Snapshot, canControl = false): string[] {
  const latest = new Map([...childWorktrees, ...(worktree ? [worktree] : [])].map((each) => [each.path, each]));
  return [...latest.values()].reverse().flatMap((each) => {
    if (!existsSync(each.path) && !each.damaged) return [];
    const request = JSON.stringify({ action: "apply", id: each === worktree ? id : each.branch });
    const offer = canControl && status === "idle" ? [`To merge it and clean up, send subagent_control ${request}`] : [];
    return [...whereIs(each), ...offer];
  });
}

export function whereIs({ path, branch, summary, apply, applyNew }: WorktreeResult): string[] {
  return present([
    `Worktree: ${path} (branch ${branch})`,
    summary,
    apply && `Apply with: ${apply}`,
    applyNew && `If its earlier result is applied already: ${applyNew}`,
  ]);
}

/** `cwd` is the folder of the one who asked. Work goes to the checkout that it was made from, which may be another. */
export function reportDisposal(
  action: "apply" | "discard",
  { branch, root }: Worktree,
  disposal: Disposal,
  cwd: string,
) {
  const target = ancestorsOf(realPathOf(cwd)).find(isCheckout) === root ? "" : ` to ${root}`;
  const { applied, notRemoved } = disposal;
  const changed =
    applied.length > 0 ? `${count(applied.length, "file")} changed: ${nameSome(applied)}` : "no file changed";
  const discarded = `${notRemoved ? "Did not discard" : "Discarded"} ${branch}.`;
  return [
    action === "apply" ? `Applied ${branch}${target}; ${changed}.` : discarded,
    ...remainsOf(branch, disposal),
  ].join("\n");
}

/** Says what is left of a worktree that was to be removed. */
export function remainsOf(branch: string, { trashed, otherBranches, notRemoved, originals }: Disposal): string[] {
  return present([
    notRemoved && `Its worktree was not removed. ${notRemoved}`,
    originals && `Files that git's filters strip, such as notebooks, are kept as they were before in: ${originals}`,
    otherBranches.length > 0 && `Other commits of its own stay on: ${nameSome(otherBranches)}`,
    trashed && `In the trash for ${TRASH_DAYS} days: ${trashed.folder}`,
    trashed?.files.length && `Files that git did not have, in its files/ folder: ${nameSome(trashed.files)}`,
    trashed?.bundle && `To get its branch back: git fetch ${shellWord(trashed.bundle)} ${branch}:${branch}`,
  ]);
}

/** The steps of a chain share a worktree. Only the last one in it reports it, with the work of them all. */
export function withEachWorktreeOnce(runs: Snapshot[]): Snapshot[] {
  return runs.map((run) => {
    const { worktree } = run;
    const sharing = runs.filter((other) => other.worktree?.path === worktree?.path);
    if (!worktree || sharing.length === 1) return run;
    const last = sharing.toSorted((one, other) => (one.endedAt ?? 0) - (other.endedAt ?? 0)).at(-1);
    return { ...run, worktree: run === last ? { ...worktree, applyNew: undefined } : undefined };
  });
}
