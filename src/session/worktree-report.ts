// What the main model and the user read about worktrees.

import { existsSync } from "node:fs";
import { isCheckout, realPathOf } from "../files.ts";
import type { Worktree } from "../git/worktree.ts";
import type { Disposal, Undoing, WorktreeResult } from "../library.d.ts";
import { ancestorsOf } from "../paths.ts";
import type { Snapshot } from "../run/snapshot.ts";
import { shellWord } from "../shell.ts";
import { count, nameSome, oneLine, present } from "../text.ts";
import { TRASH_DAYS } from "../trash.ts";

/** Says where the run and its own children left work that is still there. */
export function worktreeLines({ id, status, worktree, childWorktrees = [] }: Snapshot, canControl = false): string[] {
  const latest = new Map([...childWorktrees, ...(worktree ? [worktree] : [])].map((each) => [each.path, each]));
  return [...latest.values()].reverse().flatMap((each) => {
    if (!existsSync(each.path) && !each.damaged) return [];
    const offer = canControl && status === "idle" ? nextSteps(each === worktree ? id : each.branch, each) : [];
    return [...whereIs(each), ...offer];
  });
}

function nextSteps(id: string, { hasLeftOvers }: WorktreeResult): string[] {
  const message = hasLeftOvers ? ', and a commit "message", since it left changes uncommitted' : "";
  return [
    `To review it, send subagent_control action diff, or call a subagent with "cwd": "${id}".`,
    `To merge it and clean up, send subagent_control ${JSON.stringify({ action: "apply", id })}. Add "commit": true to commit it${message}.`,
  ];
}

export function whereIs({ path, branch, summary, userWork, apply, applyNew }: WorktreeResult): string[] {
  return present([
    `Worktree: ${path} (branch ${branch})`,
    summary,
    userWork && `Its work starts from ${userWork}. That commit holds the user's uncommitted changes, which must stay.`,
    apply && `Apply with: ${apply}`,
    applyNew && `If its earlier result is applied already: ${applyNew}`,
  ]);
}

type Source = Pick<Worktree, "branch" | "root">;

/** `cwd` is the folder of the one who asked. Work goes to the checkout that it was made from, which may be another. */
export function reportDisposal(action: "apply" | "discard", { branch, root }: Source, disposal: Disposal, cwd: string) {
  const { applied, deleted, commits, committedOn, left, notRemoved } = disposal;
  if (action === "discard") {
    return [`${notRemoved ? "Did not discard" : "Discarded"} ${branch}.`, ...remainsOf(disposal)].join("\n");
  }
  return present([
    `Applied ${left ? "part of " : ""}${branch}${elsewhere(" to ", root, cwd)}; ${describeFiles(applied, deleted)}.`,
    commits.length > 0 ? `Committed on ${committedOn}: ${describeCommits(commits)}` : "Nothing was committed.",
    left && `Its worktree stays, with ${left.length > 0 ? `changes to: ${nameSome(left)}` : "no more changes."}`,
    ...remainsOf(disposal),
  ]).join("\n");
}

export function reportUndoing({ branch, root }: Source, undoing: Undoing, cwd: string): string {
  const { changed, deleted, manifests, commits, originals, stillStaged, worktree, trash } = undoing;
  return present([
    `Undid the apply of ${branch}${elsewhere(" in ", root, cwd)}; ${describeFiles(changed, deleted)}.`,
    stillStaged.length > 0 && `The work is still staged in: ${nameSome(stillStaged)}`,
    commits.length > 0 && `Taken off the branch: ${describeCommits(commits)}`,
    manifests.length > 0 && describeManifests(manifests),
    originals && describeOriginals(originals),
    worktree
      ? `The work is in its worktree again, to be continued, applied or discarded: ${worktree.path}`
      : `Its worktree could not be brought back. What it held is in ${trash}`,
  ]).join("\n");
}

/** Says what is left to do, and what is left of a worktree that was to be removed. */
export function remainsOf(disposal: Disposal): string[] {
  const { trashed, otherBranches, removedBranches = [], notRemoved, manifests, originals } = disposal;
  const refspecs = trashed?.branches.map((name) => shellWord(`${name}:${name}`)).join(" ");
  return present([
    manifests.length > 0 && describeManifests(manifests),
    notRemoved && `Its worktree was not removed. ${notRemoved}`,
    originals && describeOriginals(originals),
    otherBranches.length > 0 && `Other commits of its own stay on: ${nameSome(otherBranches)}`,
    removedBranches.length > 0 && `Branches that it had made went with it: ${nameSome(removedBranches)}`,
    trashed && `In the trash for ${TRASH_DAYS} days: ${trashed.folder}`,
    trashed?.files.length && `Files that git did not have, in its files/ folder: ${nameSome(trashed.files)}`,
    trashed?.bundle && `To get its branch back: git fetch ${shellWord(trashed.bundle)} ${refspecs}`,
  ]);
}

function elsewhere(preposition: string, root: string, cwd: string): string {
  return ancestorsOf(realPathOf(cwd)).find(isCheckout) === root ? "" : preposition + root;
}

function describeFiles(all: string[], deleted: string[]): string {
  const isDeleted = new Set(deleted);
  const changed = all.filter((file) => !isDeleted.has(file));
  const parts = present([
    changed.length > 0 && `${count(changed.length, "file")} changed: ${nameSome(changed)}`,
    deleted.length > 0 && `${count(deleted.length, "file")} deleted: ${nameSome(deleted)}`,
  ]);
  return parts.join("; ") || "no file changed";
}

function describeCommits(commits: Disposal["commits"]): string {
  return nameSome(commits.map(({ id, subject }) => `${id.slice(0, 7)} ${JSON.stringify(oneLine(subject, 80))}`));
}

function describeManifests(files: string[]): string {
  return `${nameSome(files)} changed, and the checkout's packages did not: the user must install again.`;
}

function describeOriginals(folder: string): string {
  return `Files that git's filters strip, such as notebooks, are kept as they were before in: ${folder}`;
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
