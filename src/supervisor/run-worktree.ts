import { worktreeEnvironment } from "../git/environment.ts";
import { activeLayer } from "../git/packages/environments.ts";
import { isIntact, type Worktree, worktreeAt } from "../git/worktree.ts";
import type { Worktrees } from "../git/worktrees.ts";
import { BOUNDARY_VARIABLE, type Boundary, readBoundary } from "../guest/boundary.ts";
import { ignoreError } from "../log.ts";
import type { Plan } from "../plan/plan.ts";
import type { RunWorktree } from "../run/lease.ts";
import type { SessionFile } from "../store/session-file.ts";
import { nameSome } from "../text.ts";

const LEFT_OUT = "Left out of its worktree";
const SHARED_STATE_CHANGED = "In the user's repository, it or someone else changed these while it ran";

/** Opens the worktree in which the plan's child works. Resolves with undefined when the child works in place. */
export async function openRunWorktree(
  { agent, call, parent, workplace }: Plan,
  session: SessionFile,
  loadWorktrees: () => Promise<Worktrees>,
  signal: AbortSignal,
): Promise<RunWorktree | undefined> {
  const { isolated, cwd, worktreeFolder } = workplace;
  if (!isolated && !worktreeFolder) return undefined;
  const worktrees = await loadWorktrees();
  if (worktreeFolder) {
    const existing = worktreeAt(worktreeFolder);
    if (!existing)
      throw new Error(`The worktree of ${worktreeFolder} was removed while the run waited; send it again.`);
    return lend(existing, worktrees);
  }
  const branch = parent.conversations.find(({ id }) => id === session.id)?.branch;
  const setup = parent.settings.worktreeSetup;
  const options = { name: agent.name, key: session.id, branch, label: call.name, setup, signal, defersPackages: true };
  const opened = await worktrees.open(cwd, options);
  return opened && lend(opened, worktrees);
}

function lend(given: Worktree, worktrees: Worktrees): RunWorktree {
  let worktree = given;
  let watching: ReturnType<Worktrees["watchSharedState"]> | undefined;
  const { path, branch, base, cwd, root, userRoot, leftOut = [] } = worktree;
  const checkouts = [...new Set([root, ...(readBoundary()?.checkouts ?? []), userRoot])];
  const boundary: Boundary = {
    worktree: path,
    userRoot,
    checkouts,
    start: base.slice(0, 12),
    layer: activeLayer(worktree),
  };
  const env = { ...worktreeEnvironment(worktree), [BOUNDARY_VARIABLE]: JSON.stringify(boundary) };
  return {
    location: { path, branch, summary: "" },
    notes: noteOn(LEFT_OUT, leftOut),
    place: ({ process, guest }) => ({
      process: { ...process, cwd },
      guest: { ...guest, env: { ...guest.env, ...env } },
    }),
    providePackages: () => void worktrees.packages.provide(worktree),
    isCurrent: async () => isIntact(worktree) && (await worktrees.isCurrent(worktree)),
    async enter(onFailure) {
      if (!worktree.hold) worktree = worktrees.holds.take(worktree);
      worktrees.packages.provide(worktree).catch(onFailure);
      watching = worktrees.watchSharedState(worktree);
      await watching;
    },
    async close(prompted) {
      worktrees.holds.release(worktree);
      // A child that got no prompt changed nothing, so a worktree that was there before stays as it is.
      if (!prompted && !worktree.from) return {};
      const failure = isIntact(worktree)
        ? undefined
        : `Its worktree ${path} was deleted or cut off from git while it ran, so only its earlier commits are safe.`;
      const changes = await watching?.then((describe) => describe()).catch(ignoreError("comparing git's shared state"));
      const notes = [
        ...noteOn(LEFT_OUT, worktrees.packages.takeLeftOut(worktree)),
        ...noteOn(SHARED_STATE_CHANGED, changes),
      ];
      return { worktree: await worktrees.close(worktree), failure, notes };
    },
  };
}

function noteOn(subject: string, names: string[] = []): string[] {
  return names.length > 0 ? [`${subject}: ${nameSome(names)}`] : [];
}
