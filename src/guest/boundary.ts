import type { Layer } from "../git/packages/environments.ts";

/** Holds a `Boundary`. It is in the environment so that the child's own children keep to it as well. */
export const BOUNDARY_VARIABLE = "PI_SUBAGENT_BOUNDARY";

/** Where a child in a worktree may work, and where it may not. */
export interface Boundary {
  worktree: string;
  userRoot: string;
  /** The roots that must not change: the user's, and those of the worktrees that this one was made from. */
  checkouts: string[];
  /** The commit that the work in the worktree starts from. */
  start?: string;
  /** The worktree's Python environment, and the user's below it. */
  layer?: Layer;
}

export function readBoundary(): Boundary | undefined {
  const json = process.env[BOUNDARY_VARIABLE];
  return json ? JSON.parse(json) : undefined;
}
