// What the main model reads about finished runs.
import { DEFAULT_MAX_BYTES, DEFAULT_MAX_LINES } from "@earendil-works/pi-coding-agent";
import { messageOf } from "../errors.ts";
import type { WorktreeResult } from "../git/worktree.ts";
import { handleOf } from "../plan/call.ts";
import { type Snapshot, verdictOf } from "../run/snapshot.ts";
import type { Scratch } from "../store/scratch.ts";
import { fairShare, oneLine } from "../text.ts";

const CUT = " […cut]";
/** Left free for the line that names the file, and for a heading around the report. */
const RESERVE = { bytes: 1200, lines: 8 };

export function reportRuns(runs: Snapshot[], scratch: Scratch, canControl: boolean): string {
  const succeeded = runs.filter(({ outcome }) => outcome === "completed").length;
  const sections = runs.flatMap((run, index) => [
    "",
    `[${index + 1}: ${titleOf(run)}] ${verdictOf(run)}:`,
    ...bodyOf(run, canControl),
  ]);
  return withinLimits([`${succeeded}/${runs.length} succeeded`, ...sections], scratch);
}

export function titleOf({ agent, call }: Snapshot): string {
  const handle = handleOf(call);
  return handle ? `${agent} session=${oneLine(handle, 240)}` : agent;
}

function bodyOf(run: Snapshot, canControl: boolean): string[] {
  if (run.outcome === "completed") return [run.output, ...factsOf(run)];
  const text = run.output ? ["Text so far:", run.output] : [];
  return [run.cause ?? "", ...text, ...factsOf(run), ...howToContinue(run, canControl)];
}

/** What the caller needs to know besides the text. After an abnormal end, that includes where the work stood. */
export function factsOf({ outcome, lastCommand, files, unread, worktree, notes }: Snapshot): string[] {
  const broken = outcome !== undefined && outcome !== "completed";
  return [
    broken && lastCommand && `Last command: ${lastCommand}`,
    broken && files.length > 0 && `Files changed: ${files.join(", ")}`,
    ...unread.map((message) => `Not read before the end: ${message}`),
    ...(worktree ? whereIs(worktree) : []),
    ...notes.map((note) => `Note: ${note}`),
  ].filter((line) => typeof line === "string");
}

export function whereIs({ path, branch, summary, apply, applyNew }: WorktreeResult): string[] {
  return [
    `Worktree: ${path} (branch ${branch})`,
    summary,
    apply && `Apply with: ${apply}`,
    applyNew && `If its earlier result is applied already: ${applyNew}`,
  ].flatMap((line) => line || []);
}

function howToContinue({ id, session, call }: Snapshot, canControl: boolean): string[] {
  if (!session) return [];
  if (canControl) return [`Continue with subagent_control: ${JSON.stringify({ action: "message", id, message: "…" })}`];
  return handleOf(call) ? ["Continue by calling the same agent and session."] : [];
}

/** Joins `pieces` as lines within Pi's limits. Short ones, status lines among them, stay whole; long ones share the rest. */
export function withinLimits(pieces: string[], scratch: Scratch): string {
  const whole = pieces.join("\n");
  const [maxBytes, maxLines] = [DEFAULT_MAX_BYTES - RESERVE.bytes, DEFAULT_MAX_LINES - RESERVE.lines];
  const bytes = fairShare(
    pieces.map((piece) => Buffer.byteLength(piece) + 1),
    maxBytes,
  );
  const lines = fairShare(
    pieces.map((piece) => piece.split("\n", maxLines + 1).length),
    maxLines,
  );
  if (bytes === Number.POSITIVE_INFINITY && lines === bytes) return whole;

  const shown = pieces.map((piece) => {
    const head = piece.split("\n", Math.min(lines, maxLines + 1)).join("\n");
    if (head.length === piece.length && Buffer.byteLength(piece) < bytes) return piece;
    const room = new Uint8Array(
      Math.max(0, Math.min(bytes, Buffer.byteLength(piece) + 1) - Buffer.byteLength(CUT) - 1),
    );
    return head.slice(0, new TextEncoder().encodeInto(head, room).read) + CUT;
  });
  try {
    return `${shown.join("\n")}\n\nCut to fit. The full text is in ${scratch.save(".md", whole)}`;
  } catch (error) {
    return `${shown.join("\n")}\n\nCut to fit, and the full text could not be saved: ${oneLine(messageOf(error))}`;
  }
}
