import { once } from "node:events";
import { rm } from "node:fs/promises";
import type { Launcher } from "../child/child.ts";
import type { ChildSpec } from "../child/spec.ts";
import type { Worktrees } from "../git/worktrees.ts";
import { budgetFileOf } from "../guest/protocol.ts";
import { ignoreError } from "../log.ts";
import { handleOf } from "../plan/call.ts";
import { type Plan, sharesCache } from "../plan/plan.ts";
import type { ReleaseOptions, RunLease, Workspace, WorktreeOutcome } from "../run/lease.ts";
import type { Scratch } from "../scratch.ts";
import type { Locks } from "../store/locks.ts";
import { openConversation, unnamedSession } from "../store/session-file.ts";
import { oneLine } from "../text.ts";
import type { Pool, Slot } from "./pool.ts";
import { openRunWorktree } from "./run-worktree.ts";

/** What all the leases of one parent session draw on. */
export interface Resources {
  pool: Pool;
  locks: Locks;
  scratch: Scratch;
  launcher: Launcher;
  worktrees(): Promise<Worktrees>;
  /** Makes the end of the session wait for `work`. */
  track(work: Promise<unknown>): void;
}

/** Acquires a lock, a pool slot, a worktree, a session file and a child, in that order, and releases them in reverse. */
export class Lease implements RunLease {
  readonly ready: Promise<Workspace>;
  readonly admitted: Promise<void>;
  readonly #ending = new AbortController();
  readonly #slot: Slot;
  readonly #cleanUps: ((prompted: boolean) => Promise<unknown>)[] = [];
  #outcome: WorktreeOutcome = {};

  constructor(plan: Plan, resources: Resources) {
    // The slot is asked for at once, so that runs start in the order of their calls however long their locks take.
    this.#slot = resources.pool.enter();
    const admitted = Promise.withResolvers<void>();
    this.admitted = admitted.promise;
    this.ready = this.#acquire(plan, resources, admitted.resolve);
    // An early lease may fail before any run waits for it.
    void Promise.allSettled([this.ready]);
  }

  async release({ prompted = false, busy = false, after }: ReleaseOptions = {}): Promise<WorktreeOutcome> {
    this.#ending.abort();
    await after;
    const [ready] = await Promise.allSettled([this.ready]);
    if (ready.status === "fulfilled") await ready.value.child.end(busy);
    for (const cleanUp of this.#cleanUps.splice(0).reverse())
      await cleanUp(prompted).catch(ignoreError("releasing a lease"));
    this.#slot.free();
    return this.#outcome;
  }

  async #acquire(plan: Plan, resources: Resources, onAdmitted: () => void): Promise<Workspace> {
    const { signal } = this.#ending;
    const ended = once(signal, "abort");
    const { agent, call, parent } = plan;
    const session = plan.session ?? unnamedSession(parent, plan.keepsSession, resources.scratch);
    const lock = await resources.locks.acquire(session, signal);
    this.#cleanUps.push(lock.release);
    await Promise.race([this.#slot.admitted, ended]);
    signal.throwIfAborted();
    onAdmitted();

    const worktree = await openRunWorktree(plan, session, resources.worktrees, signal);
    this.#cleanUps.push(async (prompted) => {
      if (worktree) this.#outcome = await worktree.close(prompted);
    });
    const specFor = ({ child }: Plan): ChildSpec => {
      const { process, guest } = worktree?.place(child) ?? child;
      const env = { ...guest.env, ...resources.scratch.forChild() };
      return { process, guest: { ...guest, env, sessionFile: session.file, lockToken: lock.token } };
    };

    const spec = specFor(plan);
    const title = oneLine([`subagent: ${agent.name}`, handleOf(call)].filter(Boolean).join(" · "), 300);
    const { initialContext: context = "empty" } = call;
    const options = { cwd: spec.process.cwd, title, context, sharesCache: sharesCache(plan), parent };
    const { conversation, undo } = await openConversation(session, options);
    this.#cleanUps.push(async (prompted) => {
      if (!lock.isHeld()) return;
      if (!prompted) await undo();
      await rm(budgetFileOf(session.file), { force: true });
    });
    signal.throwIfAborted();
    const child = resources.launcher.launch(spec);
    worktree?.providePackages();
    return { child, conversation, worktree, specFor };
  }
}
