// What the main model reads about finished runs.

import { handleOf } from "../plan/call.ts";
import { resultStatusOf, type Snapshot } from "../run/snapshot.ts";
import type { Scratch } from "../scratch.ts";
import { oneLine, present } from "../text.ts";
import { withinLimits } from "./size-limit.ts";
import { withEachWorktreeOnce, worktreeLines } from "./worktree-report.ts";

export function reportRuns(runs: Snapshot[], scratch: Scratch, canControl: boolean): string {
  const succeeded = runs.filter(({ outcome }) => outcome === "completed").length;
  const sections = withEachWorktreeOnce(runs).map((run, index) => ({
    status: `\n${headerOf(run, index)} ${resultStatusOf(run)}:`,
    body: bodyOf(run, canControl),
  }));
  return withinLimits([{ status: `${succeeded}/${runs.length} succeeded`, body: [] }, ...sections], scratch);
}

export function headerOf({ id, agent, call }: Snapshot, index: number): string {
  const handle = handleOf(call);
  const quoted = (text: string) => JSON.stringify(oneLine(text, 120));
  const fields = [
    handle && `session=${oneLine(handle, 240)}`,
    call.name && `name=${quoted(call.name)}`,
    call.item !== undefined && `item=${quoted(call.item)}`,
  ];
  return `[${index + 1}: ${[agent, ...fields.filter(Boolean), `id=${id}`].join(" ")}]`;
}

function bodyOf(run: Snapshot, canControl: boolean): string[] {
  if (run.outcome === "completed") return [run.output, ...factsOf(run, canControl)];
  const text = run.output ? ["Text so far:", run.output] : [];
  return [run.cause ?? "", ...text, ...factsOf(run, canControl), ...howToContinue(run, canControl)];
}

/** What the caller needs to know besides the text. After an abnormal end, that includes where the work stood. */
export function factsOf(run: Snapshot, canControl = true): string[] {
  const {
    outcome,
    lastCommand,
    files,
    otherFiles = [],
    userMessages = [],
    stoppedByUser,
    unread,
    notes,
    session,
  } = run;
  const endedAbnormally = outcome !== undefined && outcome !== "completed";
  const list = (paths: string[]) =>
    paths.map((path) => (/[,\p{Cc}]/u.test(path) ? JSON.stringify(path) : path)).join(", ");
  return present([
    run.isCut && `That is only the start of its answer.${session?.kept ? ` The whole is in ${session.file}` : ""}`,
    ...userMessages.map(({ action, text }) => `The user ${action} it with: ${JSON.stringify(text)}`),
    stoppedByUser && "The user stopped it on purpose, so leave its task unless they ask for it.",
    endedAbnormally && lastCommand && `Last command: ${lastCommand}`,
    endedAbnormally && files.length > 0 && `Files changed: ${list(files)}`,
    otherFiles.length > 0 && `Also changed in the repository during the run: ${list(otherFiles)}`,
    ...unread.map((message) => `${outcome ? "Not read before the end" : "It will read at its next turn"}: ${message}`),
    ...worktreeLines(run, canControl),
    ...notes.map((note) => `Note: ${note}`),
  ]);
}

function howToContinue({ id, session, call, stoppedByUser, origin }: Snapshot, canControl: boolean): string[] {
  // What the user began is theirs to go on with, and its agent may be one that only they can start.
  if (!session || stoppedByUser || origin === "user") return [];
  if (canControl) return [`Continue with subagent_control: ${JSON.stringify({ action: "message", id, message: "…" })}`];
  return handleOf(call) ? ["Continue by calling the same agent and session."] : [];
}
