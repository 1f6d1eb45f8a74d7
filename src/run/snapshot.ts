import type * as library from "../library.d.ts";
import type { Call } from "../plan/call.ts";
import type { Conversation } from "../store/session-file.ts";
import { clip } from "../text.ts";

/** Who started a run: the main model through a tool or a script, the user, a flow, or another extension. */
export type Origin = "tool" | "script" | "user" | "flow" | "library";

/** All that is known of a run at one moment. Plain JSON: it is stored in sessions and drawn from there. */
export interface Snapshot extends library.Snapshot {
  /** The call, with only the start of its prompt. */
  call: Call;
  /** Absent in runs that the first release stored, which all came from a tool. */
  origin?: Origin;
  background: boolean;
  /** It goes on with work that was begun in a worktree. */
  inWorktree?: boolean;
  /** What it is doing when no tool runs. */
  phase?: "preparing" | "starting" | "thinking" | "writing" | "compacting";
  /** The question that the user is being asked. */
  asking?: string;
  retry?: { reason: string; attempt: number; of: number; at: number };
  /** Whether `output` is only the start of the text. */
  isCut?: true;
  failedTools: number;
  thinking?: string;
  lastCommand?: string;
  /** The files that its edit and write tools changed. */
  files: string[];
  /** After an abnormal end, what else changed in the repository during the run, be it by the child or not. */
  otherFiles?: string[];
  /** What the user said to it in /subagents. */
  userMessages?: { action: "started" | "steered" | "continued"; text: string }[];
  stoppedByUser?: true;
  /** The parent's session entry at which it was started. Its result belongs on the branches that have that entry. */
  startedAtEntry?: string;
  /** The messages that were accepted, and are not yet in its conversation. */
  unread: string[];
  startedAt?: number;
  endedAt?: number;
  session?: Conversation;
  /** The worktrees that its own children left. */
  childWorktrees?: library.WorktreeResult[];
}

/** The four words in which results speak of an outcome. */
export function resultStatusOf({ outcome }: Snapshot): "completed" | "failed" | "stopped" | "skipped" {
  return outcome === "completed" || outcome === "stopped" || outcome === "skipped" ? outcome : "failed";
}

export function runningStep({ steps }: Snapshot): library.Step | undefined {
  return steps.findLast(({ state }) => state === "running");
}

export function activityOf(snapshot: Snapshot, now = Date.now()): string {
  const { status, asking, retry, phase = "thinking" } = snapshot;
  if (status === "queued") return snapshot.queue ? `Queued: ${snapshot.queue}` : "Queued";
  if (asking) return `Needs you: ${asking}`;
  if (retry)
    return `${retry.reason}, retry ${retry.attempt}/${retry.of} in ${Math.max(0, Math.ceil((retry.at - now) / 1000))}s`;
  return runningStep(snapshot)?.text ?? phase.charAt(0).toUpperCase() + phase.slice(1);
}

/** A copy of bounded size, for events and session files. */
export function summarize(snapshot: Snapshot, outputLength: number): Snapshot {
  const { output, files, unread } = snapshot;
  return {
    ...snapshot,
    data: undefined,
    output: clip(output, outputLength),
    isCut: snapshot.isCut || output.length > outputLength || undefined,
    files: files.slice(0, 10),
    otherFiles: snapshot.otherFiles?.slice(0, 10),
    unread: unread.slice(0, 3),
  };
}

const STORED_OUTPUT_LENGTH = 8000;

/** Finished runs as they are stored together. They share the room for their answers. */
export function summarizeAll(runs: Snapshot[]): Snapshot[] {
  return summarizeTogether(runs, Math.max(100, Math.floor(STORED_OUTPUT_LENGTH / runs.length)));
}

/** The runs of a fan-out are too many to keep more than the latest step of each. */
export function summarizeTogether(runs: Snapshot[], outputLength: number): Snapshot[] {
  const trimmed = runs.map((run) => (run.call.item === undefined ? run : { ...run, steps: run.steps.slice(-1) }));
  return trimmed.map((run) => summarize(run, outputLength));
}

/** A follow-up that failed before its prompt must not cost the id its conversation, or its worktree. */
export function continuing(earlier: Snapshot | undefined, run: Snapshot): Snapshot {
  if (run.session || !earlier) return run;
  return { ...run, session: earlier.session, worktree: earlier.worktree, inWorktree: earlier.inWorktree };
}

/** The end of a background run enters the chat as a block, but for an item that completed. */
export function isDrawnInChat({ status, background, outcome, call }: Snapshot): boolean {
  return status === "idle" && background && (call.item === undefined || outcome !== "completed");
}
