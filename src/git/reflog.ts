// What the log of a worktree's HEAD shows of the child's moves between branches.
import { git, isAncestor } from "./git.ts";

interface Move {
  commit: string;
  isCheckout: boolean;
  /** Whether a rebase began at the commit, or a merge went straight to it. */
  isOnto: boolean;
  /** Whether the move made the commit, as against going to one that was there. */
  isNew: boolean;
}

/** The commits that the child made, and then left by a checkout. */
export async function commitsSwitchedFrom(path: string): Promise<string[]> {
  const moves = await readMoves(path);
  const made = madeIn(moves);
  return moves.flatMap(({ commit }, index) => (made.has(commit) && moves[index - 1]?.isCheckout ? commit : []));
}

/** The commit that the child went to and HEAD builds on, if the child did not make it and `own` lacks it. */
export async function foreignBase(path: string, own: string): Promise<string | undefined> {
  const moves = await readMoves(path);
  const made = madeIn(moves);
  for (const { commit } of moves.filter((move) => !made.has(move.commit))) {
    if ((await isAncestor(path, commit, "HEAD")) && !(await isAncestor(path, commit, own))) return commit;
  }
  return undefined;
}

export async function commitsMovedOnto(path: string): Promise<Set<string>> {
  return new Set((await readMoves(path)).flatMap(({ commit, isOnto }) => (isOnto ? commit : [])));
}

export async function madeCommit(path: string, commit: string): Promise<boolean> {
  return madeIn(await readMoves(path)).has(commit);
}

const madeIn = (moves: Move[]) => new Set(moves.flatMap(({ commit, isNew }) => (isNew ? commit : [])));

/** Where HEAD has been since the worktree was made, latest first. */
async function readMoves(path: string): Promise<Move[]> {
  const log = await git(path, ["log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "HEAD", "--"]);
  const entries = log.split("\n").slice(0, -1);
  return entries.map((entry) => {
    const [, commit = "", reason = ""] = /^(\w+) ?(.*)/.exec(entry) ?? [];
    // Our own detaching of HEAD gives no reason. To merge a branch is work, even by a fast-forward.
    const isNew = !/^($|checkout: |reset: |pull.*: Fast-forward$|(pull|rebase).* \(start\): )/.test(reason);
    const isOnto = /^(merge|pull).*: Fast-forward$|^(pull|rebase).* \(start\): /.test(reason);
    return { commit, isCheckout: reason.startsWith("checkout: "), isOnto, isNew };
  });
}
