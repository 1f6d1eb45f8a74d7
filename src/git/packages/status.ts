// Whether a worktree has its packages yet. Its child starts without them, and reads this before it runs a command.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { textOf } from "../../files.ts";
import { gitDirOf } from "../git.ts";

export const READY = "ready";
const POLL_MS = 10;

/** Holds `READY`, the name of the process that is providing the packages, or nothing when that was cut short. */
export function statusFileOf(worktree: string): string {
  return join(gitDirOf(worktree) ?? join(worktree, ".git"), "subagent-packages");
}

/** A child may be on another machine, so it waits for the word and not for the process. `onWait` is called about once a second. */
export async function waitForPackages(worktree: string, signal?: AbortSignal, onWait?: () => void): Promise<void> {
  const file = statusFileOf(worktree);
  for (let polls = 1; existsSync(file) && textOf(file) !== READY; polls++) {
    if (polls % (1000 / POLL_MS) === 0) onWait?.();
    await sleep(POLL_MS, undefined, { signal });
  }
}
