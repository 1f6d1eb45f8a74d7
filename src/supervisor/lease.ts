import { once } from "node:events";
import { Child } from "../child/child.ts";
import type { Worktree, WorktreeResult } from "../git/worktree.ts";
import type { Worktrees } from "../git/worktrees.ts";
import { handleOf } from "../plan/call.ts";
import type { Plan } from "../plan/plan.ts";
import type { Locks } from "../store/locks.ts";
import type { Scratch } from "../store/scratch.ts";
import type { Conversation } from "../store/session-file.ts";
import { openConversation, unnamedSession } from "../store/session-file.ts";
import { oneLine } from "../text.ts";
import type { Pool, Slot } from "./pool.ts";

/** What all the runs of one parent session share. */
export interface Resources {
  pool: Pool;
  locks: Locks;
  scratch: Scratch;
  worktrees(): Promise<Worktrees>;
}

export interface Ready {
  child: Child;
  conversation: Conversation;
  worktree?: Worktree;
}

interface ReleaseOptions {
  prompted?: boolean;
  /** The child may be in the middle of its work. */
  busy?: boolean;
  after?: Promise<void>;
}

/** Everything that a run needs before its prompt: lock, slot, worktree, session file, child. Released in reverse. */
export class RunLease {
  /** Rejects with the reason why the run cannot start. */
  readonly ready: Promise<Ready>;
  /** Resolves when the wait for the lock and the pool is over. */
  readonly admitted: Promise<void>;
  readonly #ending = new AbortController();
  readonly #slot: Slot;
  readonly #undo: ((prompted: boolean) => unknown)[] = [];
  #kept: WorktreeResult | undefined;

  constructor(plan: Plan, resources: Resources) {
    // Queued at once, so that runs start in the order of their calls however long their locks take.
    this.#slot = resources.pool.enter();
    const admitted = Promise.withResolvers<void>();
    this.admitted = admitted.promise;
    this.ready = this.#prepare(plan, resources, admitted.resolve);
    this.ready.catch(() => {});
  }

  /** Never rejects. Resolves with the worktree, if work was left in one. */
  async release({ prompted = false, busy = false, after }: ReleaseOptions = {}): Promise<WorktreeResult | undefined> {
    this.#ending.abort();
    await after;
    const ready = await this.ready.catch(() => undefined);
    await ready?.child.end(busy);
    for (const undo of this.#undo.splice(0).reverse()) await Promise.resolve(undo(prompted)).catch(() => {});
    this.#slot.free();
    return this.#kept;
  }

  async #prepare(plan: Plan, resources: Resources, onAdmitted: () => void): Promise<Ready> {
    const { signal } = this.#ending;
    const ended = once(signal, "abort");
    const { agent, call, parent, launch } = plan;
    const stored = plan.session ?? unnamedSession(parent, plan.keep, resources.scratch);
    const lock = await resources.locks.acquire(stored, signal);
    this.#undo.push(lock.release);
    await Promise.race([this.#slot.admitted, ended]);
    signal.throwIfAborted();
    onAdmitted();

    let worktree: Worktree | undefined;
    if (plan.isolated) {
      const worktrees = await resources.worktrees();
      const options = { name: agent.name, key: stored.id, setup: parent.settings.worktreeSetup, signal };
      worktree = await worktrees.open(launch.cwd, options);
      this.#undo.push(async (prompted) => {
        // Unprompted, it either holds nothing of the child's or is as an earlier run left it.
        if (worktree && (prompted || worktree.from)) this.#kept = await worktrees.close(worktree);
      });
    }

    const cwd = worktree?.cwd ?? launch.cwd;
    const title = oneLine([`subagent: ${agent.name}`, handleOf(call)].filter(Boolean).join(" · "), 300);
    const context = call.initialContext ?? "empty";
    const { conversation, undo } = await openConversation(stored, { cwd, title, context, parent });
    this.#undo.push(async (prompted) => !prompted && (await lock.isHeld()) && undo());
    signal.throwIfAborted();

    const argv = [...launch.argv, "--session", stored.file];
    const env = { ...launch.env, PI_SUBAGENT_TEMPORARY: String(!stored.kept), ...resources.scratch.forChild() };
    const child = new Child({ argv, cwd, env }, { ...plan.brief, fence: lock.fence });
    return { child, conversation, worktree };
  }
}
