// What a run borrows from its supervisor.
import type { Child } from "../child/child.ts";
import type { ChildSpec } from "../child/spec.ts";
import type { WorktreeResult } from "../library.d.ts";
import type { Plan } from "../plan/plan.ts";
import type { Conversation } from "../store/session-file.ts";

/** Everything that a run needs before its prompt: a lock, a pool slot, a worktree, a session file and a child. */
export interface RunLease {
  /** Resolves when the wait for the lock and the pool is over. */
  readonly admitted: Promise<void>;
  /** Rejects with the reason why the run cannot start. */
  readonly ready: Promise<Workspace>;
  /** Never rejects. */
  release(options?: ReleaseOptions): Promise<WorktreeOutcome>;
}

export interface Workspace {
  child: Child;
  conversation: Conversation;
  worktree?: RunWorktree;
  /** The plan's child, with this workspace's folder and session file. */
  specFor(plan: Plan): ChildSpec;
}

export interface ReleaseOptions {
  /** Whether the child got a prompt. If not, its session file and its worktree are put back as they were. */
  prompted?: boolean;
  /** Whether the child may be in the middle of its work. */
  busy?: boolean;
  /** The child is left running until this resolves. */
  after?: Promise<void>;
}

/** The worktree in which a run works. */
export interface RunWorktree {
  /** Where it is, before anything is known of the work in it. */
  location: WorktreeResult;
  notes: string[];
  /** The spec of a child that works in it. */
  place(spec: ChildSpec): ChildSpec;
  /** Starts to get its packages. That takes the processor for a while, so the child is launched first. */
  providePackages(): void;
  /** Whether it is still as one made now would be. A sibling tool call may have edited the user's files. */
  isCurrent(): Promise<boolean>;
  /**
   * Marks it as in use. An early child does not count, since the run before it must be able to close the worktree.
   * `onFailure` is called if it turns out later that it cannot have its packages.
   */
  enter(onFailure: (error: unknown) => void): Promise<void>;
  close(prompted: boolean): Promise<WorktreeOutcome>;
}

export interface WorktreeOutcome {
  /** Where work was left, if any was. */
  worktree?: WorktreeResult;
  /** What makes the run a failure, whatever its child said. */
  failure?: string;
  notes?: string[];
}
