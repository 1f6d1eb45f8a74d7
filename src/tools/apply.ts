import { worktreeAt } from "../git/worktree.ts";
import { readBoundary } from "../guest/boundary.ts";
import { checkMayWrite } from "../plan/powers.ts";
import type { SubagentSession } from "../session/session.ts";
import { reportDisposal } from "../session/worktree-report.ts";
import { clip } from "../text.ts";
import { checkMayEdit } from "./folder-gate.ts";
import { type Invocation, textResult } from "./invocation.ts";

/** The control tool's `apply` and `discard`. `id` is a run's, or the branch of a worktree. */
export async function applyOrDiscard(
  session: SubagentSession,
  action: "apply" | "discard",
  id: string,
  invocation: Invocation,
) {
  const { supervisor } = session;
  const parent = await session.readParent();
  checkMayWrite(parent, `The action ${action}`);
  const run = supervisor.snapshot(id);
  if (run && run.status !== "idle") throw new Error(`Run ${id} is not over; wait for its result, or stop it.`);

  const worktrees = await supervisor.worktrees();
  const listed = await worktrees.list(parent.cwd);
  const path = run?.worktree?.path;
  // A run with a cwd may have worked in another repository.
  const worktree = listed.find((each) => each.path === path || each.branch === id) ?? (path && worktreeAt(path));
  if (!worktree) {
    const others =
      listed.length > 0 ? `send one of these as "id": ${listed.map(({ branch }) => branch).join(", ")}` : "";
    const fault = run ? `Run ${id} has no worktree any more` : `No run or worktree has the id "${clip(id, 100)}"`;
    throw new Error(`${fault}; ${others || `there is nothing to ${action}`}.`);
  }
  if (readBoundary()?.checkouts.includes(worktree.root)) {
    throw new Error(`${worktree.branch} belongs to a checkout that you must leave alone; tell your caller instead.`);
  }

  // A rule on an absolute path does not cover its counterpart in a worktree, so the main agent's gates see each file.
  const checkFile = (file: string) => checkMayEdit(file, session.piSession, invocation);
  const disposal = await (action === "apply" ? worktrees.apply(worktree, checkFile) : worktrees.discard(worktree));
  const text = reportDisposal(action, worktree, disposal, parent.cwd);
  const result = textResult(text, { runs: [], brief: text.split("\n", 1)[0] }, disposal.notRemoved !== undefined);
  return { ...result, structuredContent: { branch: worktree.branch, ...disposal } };
}
