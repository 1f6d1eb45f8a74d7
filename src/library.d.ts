// The library's public types. This file imports nothing of the source, so that a dependent package compiles without
// a build and whatever its compiler options. The source's own types extend these.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";

/** This Pi session's subagents. They share one pool with the tools, and stop when the session ends. */
export function connect(pi: ExtensionAPI, ctx: ExtensionContext): Promise<Subagents>;

export interface Subagents {
  /** The agents as they are on disk now. */
  agents(): Catalog;
  /** Throws on a malformed call. Any other failure is in the run's final snapshot. */
  start(call: Call, signal?: AbortSignal): Promise<Run>;
  /** Boots the child for a call that is coming, and keeps it until `start` claims it or `until` aborts. */
  prepare(call: Omit<Call, "prompt">, until: AbortSignal): Promise<void>;
  worktrees(): Promise<Worktrees>;
}

export interface Catalog {
  entries: { name: string; source: string; file: string; agent?: Agent; error?: string }[];
  diagnostics: string[];
}

export interface Agent {
  name: string;
  description: string;
  file: string;
  body: string;
  /** An allowlist. Absent means the parent's tools. */
  tools?: string[];
  isolation?: "worktree";
}

/** One piece of work for one agent. The fields are those of a call of the `subagent` tool, but for `items`. */
export interface Call {
  agent: string;
  prompt: string;
  name?: string;
  model?: string;
  cwd?: string;
  isolation?: "worktree";
  session?: string;
  initialContext?: "empty" | "parent";
  inactivityTimeout?: number;
  timeout?: number;
  /** A JSON Schema for the answer, or its text. The answer is then in the final snapshot's `data`. */
  schema?: string | object;
}

export interface Run {
  readonly snapshot: Snapshot;
  /** Resolves with the final snapshot, and never rejects. */
  readonly done: Promise<Snapshot>;
  /** Calls `listener` with each new snapshot, until the run ends or the returned function is called. */
  subscribe(listener: (snapshot: Snapshot) => void): () => void;
  /** Returns false when the run is over and the text was not taken. */
  steer(text: string): boolean;
  stop(): Promise<Snapshot>;
}

export type Outcome =
  "completed" | "failed" | "stopped" | "skipped" | "inactive" | "timeout" | "turn_limit" | "cost_limit";

/** What is known of a run at one moment. */
export interface Snapshot {
  id: string;
  agent: string;
  name: string;
  status: "queued" | "running" | "idle";
  outcome?: Outcome;
  /** Why the run did not complete. */
  cause?: string;
  /** The latest assistant text, finished or not. Once the run has ended, its whole answer. */
  output: string;
  /** The answer of a call with a schema. */
  data?: unknown;
  notes: string[];
  /** What a wrapper last said, while the run waits in its queue. */
  queue?: string;
  /** The latest few steps. */
  steps: Step[];
  /** The model that last answered, or else the one that was asked for. */
  model?: string;
  turns: number;
  tools: number;
  tokensIn: number;
  tokensOut: number;
  /** US dollars. */
  cost: number;
  session?: { id: string; file: string; cwd: string; created: boolean };
  worktree?: WorktreeResult;
}

export interface Step {
  /** The id of the tool call. */
  id: string;
  /** `message` is something said to the child while it ran. */
  state: "running" | "done" | "failed" | "message";
  /** A label for people. */
  text: string;
  /** Why it failed, or the size of an edit. */
  note?: string;
  at: number;
}

export interface Worktrees {
  /** Resolves once it has its packages, or with undefined outside git. The same `name` and `key` open the same worktree. */
  open(cwd: string, options: WorktreeOptions): Promise<Worktree | undefined>;
  /** Removes a worktree in which nothing changed. Otherwise it says where the work is. */
  close(worktree: Worktree): Promise<WorktreeResult | undefined>;
  /** The worktrees of the repository that `cwd` is in, those of earlier sessions too. */
  list(cwd: string): Promise<Worktree[]>;
  /** Its work alone as a patch, after a diffstat. */
  diff(worktree: Worktree, options?: Pick<ApplyOptions, "paths">): Promise<string>;
  /** Merges its work into the user's files, and removes it. If any of it cannot land, this rejects and changes nothing. */
  apply(worktree: Worktree, options?: ApplyOptions): Promise<Disposal>;
  /** Takes back its latest `apply`. Rejects, and changes nothing, if that would cost the user a later edit or commit. */
  undo(worktree: Pick<Worktree, "branch">): Promise<Undoing>;
  /** Removes it and the branches that were made in it. Its work stays in the trash for 14 days. */
  discard(worktree: Worktree): Promise<Disposal>;
}

export interface ApplyOptions {
  /** Takes only these files or folders, from the repository's root. The worktree stays, with the rest. */
  paths?: string[];
  /** Puts the child's commits on the user's branch. */
  commit?: boolean;
  /** With `commit`, the message for what the child left uncommitted. */
  message?: string;
  /** Applies work that takes out the user's uncommitted changes. Without it, the error names them in `takenOut`. */
  force?: boolean;
}

/** What changed in the user's checkout. */
export interface Landing {
  /** The user's files that changed, deleted ones included. */
  applied: string[];
  deleted: string[];
  /** The manifests and lockfiles among them. The user's installed packages do not follow those by themselves. */
  manifests: string[];
  /** The commits that the user's branch gained, oldest first. */
  commits: { id: string; subject: string }[];
  /** The branch that gained them. */
  committedOn?: string;
  /** A folder in the trash with the files as they were before, if a git filter keeps a part of one out of git. */
  originals?: string;
}

/** What became of a worktree that was applied or discarded. */
export interface Disposal extends Landing {
  /** After an `apply` with `paths`, the files whose changes are still only in the worktree. */
  left?: string[];
  /** Branches with commits of the child's that were neither applied nor removed. */
  otherBranches: string[];
  /** Branches that the child made, and that went with the worktree. */
  removedBranches?: string[];
  /** `files`, in the folder's `files/`, are those that no commit held, and `bundle` is a git bundle of `branches`. */
  trashed?: { folder: string; files: string[]; bundle?: string; branches: string[] };
  /** Why the worktree is still there. */
  notRemoved?: string;
}

/** What `undo` did. `commits` are those that left the user's branch. */
export interface Undoing extends Pick<Landing, "deleted" | "manifests" | "commits" | "originals"> {
  /** The user's files that changed, deleted ones included. */
  changed: string[];
  /** The files that the user had staged with the work in them. The index is theirs, so those stay staged. */
  stillStaged: string[];
  /** The worktree that has the work again. Absent if it could not be brought back from the folder `trash`. */
  worktree?: Worktree;
  trash: string;
}

export interface WorktreeOptions {
  /** Any text. Its letters and digits start the names of the folder and the branch. */
  name: string;
  key?: string;
  /** Start from exactly this commit, not from what the user sees. */
  commit?: string;
  setup?: string[];
  signal?: AbortSignal;
}

export interface Worktree {
  path: string;
  /** The folder in it that matches the one it was made from. */
  cwd: string;
  branch: string;
}

/** Where work was left. */
export interface WorktreeResult {
  path: string;
  branch: string;
  /** A diffstat, or why the worktree stays without one. */
  summary: string;
  /** The commit that the work starts from, if that holds changes which the user had not committed. */
  userWork?: string;
  /** Whether the child left a part of the work uncommitted. */
  hasLeftOvers?: boolean;
  /** A shell command that applies all of the work. */
  apply?: string;
  /** One that applies what is new since the last result. */
  applyNew?: string;
  /** Its folder was deleted or cut off from the repository, so work may be missing. */
  damaged?: boolean;
}
