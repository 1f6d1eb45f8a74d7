// Brings a landing to an end, whether it succeeded, failed or was cut short: all of it stays, or none.

import { randomUUID } from "node:crypto";
import { existsSync, renameSync, statSync } from "node:fs";
import { readdir, rename, rm, rmdir, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { entriesOf, isFolder } from "../../files.ts";
import { ignoreError } from "../../log.ts";
import { LANDING_FOLDERS } from "../../names.ts";
import { nameSome, present } from "../../text.ts";
import { createTrashEntry, deleteFolder, move } from "../../trash.ts";
import { git, type Repository } from "../git.ts";
import { isRegularFile, nameOf } from "../trees.ts";
import { hasBranchMoved, reverseIndex } from "./git-state.ts";
import { type FileStep, type LandingPlan, PARTS, readPlan, stampOf } from "./plan.ts";
import { moveIfFree, placesOf, removeEmptiedFolders, reverseSwap } from "./swap.ts";

/** The folder in a trash entry that holds a landing. */
export const IN_TRASH = "landing";

/** The folder for the checkout's landings. It must be on the same file system, and had better be out of sight. */
export function landingsFolder(root: string): string {
  const gitFolder = join(root, ".git");
  const isBeside = isFolder(gitFolder) && statSync(gitFolder).dev === statSync(root).dev;
  return join(root, isBeside ? LANDING_FOLDERS.inGit : LANDING_FOLDERS.inRoot);
}

/** Ends the landings that were cut short, and says what it did. The caller holds the checkout's lock. */
export async function recoverLandings(repo: Repository): Promise<string[]> {
  const landings = landingsFolder(repo.root);
  const notes: string[] = [];
  for (const found of entriesOf(landings).filter(isFolder)) {
    // If its owner is only suspended, each of its next steps now fails.
    const folder = join(landings, randomUUID());
    await rename(found, folder);
    const plan = await readPlan(folder, PARTS.plan);
    if (plan && !(await hasBranchMoved(repo.root, plan))) {
      const note = await rollBack(repo, folder, plan);
      notes.push(`Landing ${plan.source} in ${repo.root} was cut short, and has been taken back.`, ...note);
      continue;
    }
    if (plan) await markLanded(folder);
    const landed = await readPlan(folder, PARTS.landed);
    if (landed) await finish(repo, folder, landed).catch(ignoreError("finishing a landing"));
    else await deleteFolder(repo.agentDir, folder);
    if (plan) notes.push(`Landing ${plan.source} in ${repo.root} was cut short, and has been finished.`);
  }
  await removeLandingsFolder(landings);
  return notes;
}

export function markLanded(folder: string): Promise<void> {
  return rename(join(folder, PARTS.plan), join(folder, PARTS.landed));
}

/** Tidies up after a landing that is complete, and returns its place in the trash. */
export async function finish(repo: Repository, folder: string, plan: LandingPlan): Promise<string> {
  await removeEmptiedFolders(repo.root, plan);
  await rm(join(folder, PARTS.staged), { recursive: true, force: true });
  return trashLanding(repo, folder, plan);
}

/** Puts the checkout back as it was, with what has been written since. Names the files that were written. */
export async function rollBack(repo: Repository, folder: string, plan: LandingPlan): Promise<string[]> {
  const { root } = repo;
  const written = await reverseSwap(root, folder, plan);
  await reverseIndex(repo, plan);
  const left: string[] = [];
  for (const step of written) {
    const isMerged = await takeOutChange(root, folder, step).catch(ignoreError("taking a change out of a file"));
    if (!isMerged) left.push(nameOf(step));
  }
  await rm(join(folder, PARTS.staged), { recursive: true, force: true });
  await rm(join(folder, PARTS.plan));
  if (written.length === 0) {
    await deleteFolder(repo.agentDir, folder);
    return [];
  }
  const originals = join(await trashLanding(repo, folder, plan), PARTS.originals);
  return present([
    `These were saved meanwhile: ${nameSome(written.map(nameOf))}. What they held before is in ${originals}`,
    left.length > 0 && `These stay just as they were saved, with any of the child's changes: ${nameSome(left)}`,
  ]);
}

/** Takes the landing's change out of a file that was saved meanwhile, if it has it. Rejects when the two conflict. */
async function takeOutChange(root: string, folder: string, step: FileStep): Promise<boolean> {
  const { target, original } = placesOf(root, folder, step);
  if (!isRegularFile(step.before) || !isRegularFile(step.after)) return false;
  const [landed = "", merged = "", edited = ""] = ["landed", "merged", "edited"].map((name) =>
    join(folder, `${name}-${randomUUID()}`),
  );
  const content = await git(root, ["cat-file", "--filters", `--path=${nameOf(step)}`, step.after.id], { raw: true });
  await writeFile(landed, content, "latin1");
  const stamp = stampOf(target);
  const text = await git(root, ["merge-file", "-p", String(target), landed, String(original)], { raw: true });
  await writeFile(merged, text, { encoding: "latin1", mode: statSync(original).mode });
  renameSync(target, edited);
  const isCurrent = stampOf(Buffer.from(edited)) === stamp;
  moveIfFree(Buffer.from(isCurrent ? merged : edited), target);
  return isCurrent;
}

async function trashLanding({ agentDir }: Repository, folder: string, { source }: LandingPlan): Promise<string> {
  const place = join(await createTrashEntry(agentDir, basename(source)), IN_TRASH);
  await move(folder, place);
  return place;
}

export async function removeLandingsFolder(landings: string): Promise<void> {
  if (!existsSync(landings) || (await readdir(landings)).some((name) => name !== ".gitignore")) return;
  await rm(join(landings, ".gitignore"), { force: true });
  await rmdir(landings);
}
