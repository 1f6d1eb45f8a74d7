import { existsSync, realpathSync, statSync } from "node:fs";
import type { Agent } from "../agents/agent.ts";
import { clip } from "../text.ts";
import type { Call } from "./call.ts";
import { locate } from "./flags.ts";
import type { Parent } from "./parent.ts";

/** Where a run works. */
export interface Workplace {
  /** The real path of the call's folder. A run with a worktree of its own works in that folder's counterpart. */
  cwd: string;
  /** Whether the run gets a worktree of its own. */
  isolated: boolean;
  /** Whether `cwd` is in a worktree that the run's caller looks after. */
  inWorktree?: boolean;
  /** The folder in the user's checkout that `cwd` stands for. Trust and permissions follow this one. */
  source: string;
}

export interface WorkplaceOptions {
  /** `cwd` is in a worktree of the parent's folder, which the caller looks after. */
  inWorktree?: boolean;
}

/** Throws when the call's folder does not exist. */
export async function chooseWorkplace(
  call: Call,
  agent: Agent,
  parent: Parent,
  { inWorktree }: WorkplaceOptions,
): Promise<Workplace> {
  const path = call.cwd ? locate(call.cwd, parent.cwd) : parent.cwd;
  if (!existsSync(path) || !statSync(path).isDirectory())
    throw new Error(`The cwd "${clip(path, 300)}" is not a folder.`);
  const cwd = realpathSync.native(path);
  const isolated = (call.isolation ?? agent.isolation) === "worktree" && !inWorktree;
  return { cwd, isolated, inWorktree, source: inWorktree ? parent.cwd : cwd };
}
