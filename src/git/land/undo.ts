// Takes back a landing, from its record in the trash.

import { readFile, rename } from "node:fs/promises";
import { basename, join } from "node:path";
import { ignoreError } from "../../log.ts";
import { nameSome } from "../../text.ts";
import { trashEntries } from "../../trash.ts";
import { git, type Repository } from "../git.ts";
import {
  byPath,
  type Change,
  diffTrees,
  editTree,
  isSameEntry,
  mergeTrees,
  nameOf,
  readChanges,
  reversed,
} from "../trees.ts";
import { branchToMove, indexTreeOf } from "./commits.ts";
import { hideAgain } from "./git-state.ts";
import { type LandingPlan, type Move, PARTS, Refusal, readPlan } from "./plan.ts";
import { IN_TRASH } from "./settle.ts";
import { type CheckoutState, type LandingContext, land } from "./transaction.ts";

export interface PastLanding {
  /** Its entry in the trash. */
  entry: string;
  plan: LandingPlan;
}

/** The latest landing of the work on `branch` that has not been undone. */
export async function findLanding(agentDir: string, branch: string): Promise<PastLanding | undefined> {
  let latest: PastLanding | undefined;
  for (const entry of trashEntries(agentDir, basename(branch))) {
    const plan = await readPlan(join(entry, IN_TRASH), PARTS.landed);
    if (plan?.source === branch && plan.work && plan.time > (latest?.plan.time ?? 0)) latest = { entry, plan };
  }
  return latest;
}

/** Throws, with nothing changed, when that would cost the user a later edit or commit. */
export async function undoLanding(repo: Repository, { entry, plan }: PastLanding, context: LandingContext) {
  const { root } = repo;
  const folder = join(entry, IN_TRASH);
  await git(root, ["index-pack", "--stdin"], { input: await readFile(join(folder, PARTS.objects)) });
  const takeBack = async (tree: string, changes: Change[], what: string) => {
    const merged = await withoutChanges(repo, tree, changes);
    if (merged.isClean) return diffTrees(root, tree, merged.tree);
    const names = nameSome(merged.conflicts.map((path) => nameOf({ path })));
    throw new Refusal(
      `the same lines have been ${what} since, in: ${names}. The earlier files are in ${join(folder, PARTS.originals)}`,
    );
  };
  const decide = async (state: CheckoutState): Promise<Move> => {
    const head = plan.head && { ...plan.head, from: plan.head.to, to: plan.head.from };
    if (head && ((await branchToMove(state)) !== head.branch || state.head !== head.from)) {
      const range = `${head.to.slice(0, 12)}..${head.from.slice(0, 12)}`;
      throw new Refusal(
        `its commits are no longer the tip of a checked-out ${head.branch}; \`git revert ${range}\` takes them back.`,
      );
    }
    const files = await takeBack(state.files, plan.files, "edited");
    const index = plan.index.length > 0 ? await takeBack(await indexTreeOf(repo, state), plan.index, "staged") : [];
    return { files, index, head };
  };
  const landed = await land(repo, { ...context, source: plan.source, earlier: { folder, files: plan.files }, decide });
  await hideAgain(root, plan.hidden, landed.index).catch(ignoreError("marking files as outside the cone"));
  await rename(join(folder, PARTS.landed), join(folder, PARTS.undone));
  const staged = byPath(await readChanges(root, ["diff-index", "--cached", "HEAD"]));
  const isStaged = ({ path, after }: Change) => staged.has(path) && isSameEntry(staged.get(path)?.after, after);
  return { ...landed, stillStaged: plan.files.filter(isStaged).map(nameOf) };
}

/** Merges the reverse of `changes` into `tree`, which has had them and perhaps others since. */
export async function withoutChanges(repo: Repository, tree: string, changes: Change[]) {
  const [after, before] = await Promise.all([
    editTree(repo, tree, changes),
    editTree(repo, tree, changes.map(reversed)),
  ]);
  return mergeTrees(repo.root, after, tree, before);
}
