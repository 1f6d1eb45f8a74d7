// What a child that delegates tells its own parent, besides its answer.

import type { Emit } from "../guest/protocol.ts";
import type { Run } from "../run/run.ts";
import { whileBusy } from "../supervisor/activity.ts";
import type { Supervisor } from "../supervisor/supervisor.ts";

/** This is well below the shortest `inactivityTimeout`. */
const HEARTBEAT_MS = 400;

/** Waiting for children, which have clocks of their own, is no inactivity. A frozen child sends no heartbeat. */
export function sendHeartbeats(supervisor: Supervisor, emit: Emit): void {
  whileBusy(supervisor, HEARTBEAT_MS, () => supervisor.isBusy && emit({ type: "waiting" }));
}

/** A child may be stopped or killed before its answer names these worktrees. */
export function reportWorktrees(run: Run, emit: Emit): void {
  let reported = run.snapshot;
  run.subscribe((snapshot) => {
    const { id, worktree, childWorktrees } = snapshot;
    if (worktree === reported.worktree && childWorktrees === reported.childWorktrees) return;
    reported = snapshot;
    emit({ type: "worktrees", run: id, worktrees: [...(worktree ? [worktree] : []), ...(childWorktrees ?? [])] });
  });
}
