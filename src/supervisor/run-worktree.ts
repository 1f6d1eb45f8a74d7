import type { Worktrees } from "../git/worktrees.ts";
import type { Plan } from "../plan/plan.ts";
import type { RunWorktree } from "../run/lease.ts";
import type { SessionFile } from "../store/session-file.ts";

/** Opens the worktree in which the plan's child works. Resolves with undefined when the child works in place. */
export async function openRunWorktree(
  { agent, parent, workplace }: Plan,
  session: SessionFile,
  loadWorktrees: () => Promise<Worktrees>,
  signal: AbortSignal,
): Promise<RunWorktree | undefined> {
  if (!workplace.isolated) return undefined;
  const worktrees = await loadWorktrees();
  const options = { name: agent.name, key: session.id, setup: parent.settings.worktreeSetup, signal };
  const worktree = await worktrees.open(workplace.cwd, options);
  if (!worktree) return undefined;
  return {
    location: { path: worktree.path, branch: worktree.branch, summary: "" },
    place: (spec) => ({ ...spec, process: { ...spec.process, cwd: worktree.cwd } }),
    isCurrent: () => worktrees.isCurrent(worktree),
    // A child that got no prompt changed nothing, so a reused worktree stays open.
    close: async (prompted) => (prompted || worktree.from ? { worktree: await worktrees.close(worktree) } : {}),
  };
}
