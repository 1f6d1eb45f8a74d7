// Gives worktrees their own packages, in the background.

import { writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { replaceFile, textOf } from "../../files.ts";
import { ignoreError } from "../../log.ts";
import { isRunning, ownName } from "../../processes.ts";
import { allSettled } from "../../waiting.ts";
import { listIgnored } from "../unsaved.ts";
import type { Worktree } from "../worktree.ts";
import { copyNodePackages } from "./node.ts";
import { removeOldLinks } from "./old-links.ts";
import { lacksLayer, makeLayers } from "./python.ts";
import { READY, statusFileOf } from "./status.ts";

const POLL_MS = 100;

export class PackageProvider {
  readonly #agentDir: string;
  readonly #copiesPackages: () => boolean;
  /** The work that is under way, by the path of its worktree. */
  readonly #tasks = new Map<string, { done: Promise<void>; abort: AbortController }>();
  readonly #leftOut = new Map<string, string[]>();

  constructor(agentDir: string, copiesPackages: () => boolean) {
    this.#copiesPackages = copiesPackages;
    this.#agentDir = agentDir;
  }

  /** Starts whatever is missing. From the moment of the call, the worktree's children wait for it. */
  provide(worktree: Worktree): Promise<void> {
    const { path } = worktree;
    const running = this.#tasks.get(path);
    if (running) return running.done;
    if (textOf(statusFileOf(path)) === READY && !lacksLayer(worktree)) return Promise.resolve();
    const abort = new AbortController();
    const done = this.#run(worktree, abort.signal).finally(() => this.#tasks.delete(path));
    // Not every caller waits.
    done.catch(ignoreError("providing a worktree's packages"));
    this.#tasks.set(path, { done, abort });
    return done;
  }

  /** The packages that the worktree could not be given. Each is returned once. */
  takeLeftOut({ path }: Worktree): string[] {
    const leftOut = this.#leftOut.get(path) ?? [];
    this.#leftOut.delete(path);
    return leftOut;
  }

  /** Ends the work for one worktree, or for all. The next `provide` takes it up again. */
  async stop(worktree?: Worktree): Promise<void> {
    const tasks = [...this.#tasks].flatMap(([path, task]) => (!worktree || path === worktree.path ? task : []));
    for (const { abort } of tasks) abort.abort();
    await Promise.allSettled(tasks.map(({ done }) => done));
  }

  async #run(worktree: Worktree, signal: AbortSignal): Promise<void> {
    const file = statusFileOf(worktree.path);
    const isAnothers = (owner: string) => owner !== ownName() && isRunning(owner);
    while (isAnothers(textOf(file))) await sleep(POLL_MS, undefined, { signal });
    writeFileSync(file, ownName());
    let status = "";
    try {
      // The checkout may be a worktree that is still getting its own.
      while (isRunning(textOf(statusFileOf(worktree.root)))) await sleep(POLL_MS, undefined, { signal });
      const [ignored] = await allSettled([listIgnored(worktree.root), removeOldLinks(this.#agentDir, worktree)]);
      const leftOut = await allSettled([
        makeLayers(worktree, ignored, signal),
        this.#copiesPackages() ? copyNodePackages(this.#agentDir, worktree, ignored, signal) : [],
      ]);
      if (leftOut.flat().length > 0) this.#leftOut.set(worktree.path, leftOut.flat());
      status = READY;
    } finally {
      await replaceFile(file, status);
    }
  }
}
