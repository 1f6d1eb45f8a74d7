import { randomUUID } from "node:crypto";
import { rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { entriesOf } from "../files.ts";
import { isRunning, ownName } from "../processes.ts";
import type { Worktree } from "./worktree.ts";

const PREFIX = "subagent-hold-";

/** Marks worktrees as in use, so that neither this Pi nor another removes one from under a run. */
export class Holds {
  readonly #files = new Set<string>();

  take(worktree: Worktree, holder: string = randomUUID()): Worktree {
    const hold = join(worktree.gitDir, `${PREFIX}${ownName()}-${holder}`);
    writeFileSync(hold, "");
    this.#files.add(hold);
    return { ...worktree, hold };
  }

  release({ hold }: Worktree): void {
    if (hold && this.#files.delete(hold)) rmSync(hold, { force: true });
  }

  /** A hold ends with its process or Pi session. */
  isHeld({ gitDir }: Worktree): boolean {
    const holds = entriesOf(gitDir).filter((file) => basename(file).startsWith(PREFIX));
    return holds.some((file) => {
      const owner = basename(file).slice(PREFIX.length);
      return owner.startsWith(ownName()) ? this.#files.has(file) : isRunning(owner);
    });
  }
}
