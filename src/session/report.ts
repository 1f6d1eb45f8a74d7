// What the main model reads about finished runs.

import { handleOf } from "../plan/call.ts";
import { resultStatusOf, type Snapshot } from "../run/snapshot.ts";
import type { Scratch } from "../store/scratch.ts";
import { oneLine } from "../text.ts";
import { withinLimits } from "./size-limit.ts";
import { worktreeLines } from "./worktree-report.ts";

export function reportRuns(runs: Snapshot[], scratch: Scratch, canControl: boolean): string {
  const succeeded = runs.filter(({ outcome }) => outcome === "completed").length;
  const sections = runs.flatMap((run, index) => [
    "",
    `[${index + 1}: ${titleOf(run)}] ${resultStatusOf(run)}:`,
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
export function factsOf(run: Snapshot): string[] {
  const { outcome, lastCommand, files, unread, notes } = run;
  const broken = outcome !== undefined && outcome !== "completed";
  return [
    broken && lastCommand && `Last command: ${lastCommand}`,
    broken && files.length > 0 && `Files changed: ${files.join(", ")}`,
    ...unread.map((message) => `Not read before the end: ${message}`),
    ...worktreeLines(run),
    ...notes.map((note) => `Note: ${note}`),
  ].filter((line) => typeof line === "string");
}

function howToContinue({ id, session, call }: Snapshot, canControl: boolean): string[] {
  if (!session) return [];
  if (canControl) return [`Continue with subagent_control: ${JSON.stringify({ action: "message", id, message: "…" })}`];
  return handleOf(call) ? ["Continue by calling the same agent and session."] : [];
}
