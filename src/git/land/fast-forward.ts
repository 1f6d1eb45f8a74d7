// Moves the user's branch to a flow's validated commit.

import { nameSome } from "../../text.ts";
import { currentBranch, git, tipOf } from "../git.ts";
import { byPath, type Change, diffTrees, isSameEntry, nameOf } from "../trees.ts";
import type { Worktree } from "../worktree.ts";
import { branchToMove, indexTreeOf } from "./commits.ts";
import { type Move, Refusal } from "./plan.ts";
import { touchesSubmodule, withoutUntracking } from "./select.ts";
import { type CheckoutState, type Landed, type LandingContext, land } from "./transaction.ts";

type BranchMove = NonNullable<Move["head"]>;

/** Moves a branch to exactly `head.to`. Resolves with undefined when it is no longer at `head.from`. */
export async function fastForward(agentDir: string, worktree: Worktree, head: BranchMove, context: LandingContext) {
  const { root } = worktree;
  const { branch, from, to } = head;
  const repo = { root, agentDir };
  const work = await diffTrees(root, from, to);
  const onDisk = await withoutUntracking(worktree.path, work);
  const decide = async (state: CheckoutState): Promise<Move> => {
    if (state.head !== from || (await currentBranch(root)) !== branch) return { files: [], index: [] };
    await branchToMove(state);
    const sides = [state.files, await indexTreeOf(repo, state)];
    const [edited, staged] = await Promise.all(sides.map((tree) => diffTrees(root, from, tree).then(byPath)));
    // A submodule's own checkout stays where it is, as it does in `git merge`.
    const files = onDisk.filter((change) => touchesSubmodule(change) || !isThere(change, edited));
    const index = work.filter((change) => !isThere(change, staged));
    const inTheWay = [
      ...files.filter((change) => !touchesSubmodule(change) && edited?.has(change.path)),
      ...index.filter(({ path }) => staged?.has(path)),
    ];
    const names = nameSome([...new Set(inTheWay.map(nameOf))]);
    if (names) throw new Refusal(`the user's changes would be overwritten in: ${names}.`);
    return { files, index, head, work };
  };

  if ((await currentBranch(root)) === branch) {
    const landed = await land(repo, { ...context, source: worktree.branch, decide });
    return landed.head && landed;
  }
  if ((await tipOf(root, branch)) !== from) return undefined;
  // Unlike update-ref, fetch refuses a branch that another worktree has checked out.
  await git(root, [
    "fetch",
    "--quiet",
    "--no-write-fetch-head",
    "--no-recurse-submodules",
    ".",
    `${to}:refs/heads/${branch}`,
  ]);
  return { files: [], index: [], head } satisfies Landed;
}

/** Whether the user has made that very change already. */
function isThere({ path, after }: Change, users?: Map<string, Change>): boolean {
  return users?.has(path) === true && isSameEntry(users.get(path)?.after, after);
}
