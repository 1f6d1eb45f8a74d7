// What the log of a worktree's HEAD shows of the child's moves between branches.
import { git, isAncestor } from "./git.ts";

/** The commits that HEAD left by a checkout, and had not come to by one. */
export async function commitsSwitchedFrom(path: string): Promise<string[]> {
  const moves = await readMoves(path);
  return moves.flatMap(({ commit, by }, index) =>
    by !== "checkout:" && moves[index - 1]?.by === "checkout:" ? commit : [],
  );
}

/** The commit that the child checked out and HEAD builds on, if the child did not make it and `own` lacks it. */
export async function foreignBase(path: string, own: string): Promise<string | undefined> {
  const moves = await readMoves(path);
  const made = new Set(moves.flatMap(({ commit, by }) => (by === "checkout:" || by === "reset:" ? [] : commit)));
  for (const { commit } of moves.filter(({ commit, by }) => by === "checkout:" && !made.has(commit))) {
    if ((await isAncestor(path, commit, "HEAD")) && !(await isAncestor(path, commit, own))) return commit;
  }
  return undefined;
}

/** Where HEAD has been since the worktree was made, latest first, and by which command it came there. */
async function readMoves(path: string): Promise<{ commit: string; by: string }[]> {
  const log = await git(path, ["log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "HEAD", "--"]);
  const entries = log.split("\n").map((line) => line.split(" "));
  // Only our own detaching of HEAD gives no reason.
  return entries.slice(0, -1).flatMap(([commit = "", by]) => (by ? { commit, by } : []));
}
