// One run on several lines.

import { homedir } from "node:os";
import { getMarkdownTheme, type ThemeColor } from "@earendil-works/pi-coding-agent";
import { Markdown, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import type { WorktreeResult } from "../library.d.ts";
import { runningStep, type Snapshot } from "../run/snapshot.ts";
import { count, oneLine, plain, present } from "../text.ts";
import {
  type Canvas,
  dollars,
  drawRows,
  elapsedOf,
  factLine,
  fitLine,
  glyph,
  sinceOf,
  stateOf,
  statusOf,
  textLine,
  tokensOf,
} from "./row.ts";

const INDENT = "  ";
const LIVE_LINES = 3;
const PREVIEW_LINES = 3;

/** `expandHint` says how to see more. */
export function collapsedCard(run: Snapshot, canvas: Canvas, expandHint: string): string[] {
  const { status, outcome, tools, failedTools, worktree } = run;
  if (status !== "idle")
    return [...header(run, canvas), ...[...stepLines(run, canvas), ...liveLine(run, canvas)].slice(-LIVE_LINES)];

  const completed = outcome === "completed";
  const text = completed ? answer(run, canvas).filter((line) => plain(line).trim()) : causeLines(run, canvas);
  const hidden = text.length - PREVIEW_LINES;
  // Pi reports a command that a stop cut short as failed.
  const used =
    tools > 0 && `${count(tools, "tool")}${failedTools > 0 && outcome !== "stopped" ? `, ${failedTools} failed` : ""}`;
  return [
    ...header(run, canvas),
    ...text.slice(0, PREVIEW_LINES),
    ...facts(run.notes.slice(0, 1), canvas),
    ...facts([used, worktree && `on ${worktree.branch}`, hidden > 0 && count(hidden, "more line"), expandHint], canvas),
  ];
}

export function expandedCard(run: Snapshot, canvas: Canvas): string[] {
  const { call, steps, tools, turns, session, worktree, notes, status, output } = run;
  const earlier = tools - steps.filter(({ state }) => state !== "message").length;
  const text = status === "idle" ? [...causeLines(run, canvas), ...answer(run, canvas)] : [];
  const parts = { task: call.prompt, answer: status === "idle" ? output : "" };
  const cut = Object.entries(parts).flatMap(([name, part]) => (part.endsWith("…") ? name : []));
  const origin = session?.created ? `created, context: ${session.context}` : "continued";
  return [
    ...header(run, canvas),
    ...paragraph(`Task  ${oneLine(call.prompt, 300)}`, "muted", canvas),
    ...facts([earlier > 0 && `… ${count(earlier, "earlier step")} in /subagents`], canvas),
    ...stepLines(run, canvas),
    ...liveLine(run, canvas),
    ...(text.length > 0 ? ["", ...text] : []),
    ...facts([cut.length > 0 && `The whole ${cut.join(" and ")} is in /subagents`], canvas),
    "",
    ...worktreeLines(worktree, canvas),
    ...notes.flatMap((note) => paragraph(note, "warning", canvas)),
    ...facts([run.model, run.thinking, count(turns, "turn"), count(tools, "tool"), tokensOf(run), run.id], canvas),
    ...(session ? paragraph(`session ${session.id} · ${shortPath(session.cwd)} · ${origin}`, "dim", canvas) : []),
  ];
}

export function header(run: Snapshot, canvas: Canvas): string[] {
  const text = `${run.name}${run.session?.created === false ? " (continued)" : ""}`;
  const extras = [dollars(run.cost), elapsedOf(run, canvas.now)].filter(Boolean);
  const named =
    run.call.prompt.startsWith(run.name.replace(/…$/, "")) && run.session?.created !== false ? run.call.prompt : text;
  return drawRows([{ state: stateOf(run), name: run.agent, text: named, extras, calm: true }], canvas);
}

export function worktreeLines(worktree: WorktreeResult | undefined, canvas: Canvas): string[] {
  if (!worktree) return [];
  const lines = present([`Worktree ${shortPath(worktree.path)}`, worktree.summary, worktree.apply]);
  return paragraph(lines.join("\n"), "muted", canvas);
}

export function paragraph(text: string, color: ThemeColor, { theme, width }: Canvas): string[] {
  const lines = wrapTextWithAnsi(plain(text), Math.max(2, width - INDENT.length));
  return lines.map((line) => fitLine(INDENT + theme.fg(color, line), width));
}

/** A line of facts, unless there are none. */
function facts(all: (string | false | undefined)[], canvas: Canvas): string[] {
  return all.some(Boolean) ? [factLine(all, canvas, INDENT)] : [];
}

export function shortPath(text: string): string {
  return homedir().length > 1 ? text.replaceAll(`${homedir()}/`, "~/") : text;
}

function stepLines({ steps }: Snapshot, canvas: Canvas): string[] {
  const { theme, width, now } = canvas;
  return steps.map(({ state, text, note, at }) => {
    const mark = state === "message" ? theme.fg("accent", "›") : glyph(state === "running" ? "working" : state, canvas);
    const remark = note ? `  ${oneLine(note)}` : "";
    const after = state === "running" ? sinceOf(at, now) : remark;
    // The reason for a failure keeps its place, however long the command.
    const subject = fitLine(oneLine(text), Math.max(width >> 1, width - after.length - 4));
    const ending = theme.fg(state === "failed" ? "error" : "dim", after);
    return fitLine(`${INDENT}${mark} ${theme.fg("muted", subject)}${ending}`, width);
  });
}

function liveLine(run: Snapshot, canvas: Canvas): string[] {
  if (run.status === "idle" || (runningStep(run) && !run.asking && !run.retry)) return [];
  return [textLine(statusOf(run, canvas.now), run.asking ? "warning" : "dim", canvas, INDENT)];
}

export function causeLines(run: Snapshot, canvas: Canvas): string[] {
  return run.cause ? paragraph(run.cause, stateOf(run) === "failed" ? "error" : "muted", canvas) : [];
}

function answer({ output }: Snapshot, { width }: Canvas): string[] {
  const lines = new Markdown(plain(output), 0, 0, getMarkdownTheme()).render(Math.max(4, width - INDENT.length));
  return lines.map((line) => fitLine(INDENT + line.trimEnd(), width));
}
