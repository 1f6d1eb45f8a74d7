import type { Agent } from "../agents/agent.ts";
import { isFolder, realPathOf } from "../files.ts";
import { worktreeAt } from "../git/worktree.ts";
import { isInside, movedPath, resolvePath } from "../paths.ts";
import { clip } from "../text.ts";
import type { Call } from "./call.ts";
import type { Parent } from "./parent.ts";

/** Where a run works. */
export interface Workplace {
  /** The real path of the call's folder. A run in a worktree works in that folder's counterpart. */
  cwd: string;
  /** Whether the run gets a worktree of its own. */
  isolated: boolean;
  /** Whether the run goes on with work that was begun in a worktree. */
  inWorktree?: boolean;
  /** The run's folder in that worktree, if it is still there. */
  worktreeFolder?: string;
  /** The folder in the user's checkout that `cwd` stands for. Trust and permissions follow this one. */
  source: string;
}

/** Throws when the call's folder does not exist. `earlier` is the folder in a worktree whose work the run goes on with. */
export function chooseWorkplace(call: Call, agent: Agent, parent: Parent, earlier: string | undefined): Workplace {
  const path = resolvePath(call.cwd ?? ".", parent.cwd);
  const cwd = realPathOf(path);
  const shared = earlier === undefined ? undefined : worktreeAt(earlier);
  let folder = cwd;
  if (shared && isInside(shared.root, cwd) && worktreeAt(cwd)?.path === worktreeAt(shared.root)?.path) {
    folder = movedPath(cwd, shared.root, shared.path);
  } else if (shared && !call.cwd) folder = shared.cwd;
  if (!isFolder(folder)) throw new Error(`The cwd "${clip(path, 300)}" is not a folder.`);

  const worktree = worktreeAt(folder);
  // To a parent that itself works in a worktree, that one is the checkout.
  if (worktree && !isInside(worktree.path, parent.cwd)) {
    const source = movedPath(folder, worktree.path, worktree.root);
    return { cwd, isolated: false, inWorktree: true, worktreeFolder: folder, source };
  }
  // A worktree is removed when nothing changed in it, or once it is applied, so a new one takes its place.
  if (earlier !== undefined && !shared) return { cwd, isolated: true, inWorktree: true, source: cwd };
  return { cwd, isolated: (call.isolation ?? agent.isolation) === "worktree", source: cwd };
}
