// One run on several lines.
import { homedir } from "node:os";
import { getMarkdownTheme } from "@earendil-works/pi-coding-agent";
import { Markdown, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import type { WorktreeResult } from "../git/worktree.ts";
import { runningStep, type Snapshot, type Step } from "../run/snapshot.ts";
import { count, oneLine, plain } from "../text.ts";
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
  tokensOf,
} from "./row.ts";

const INDENT = "  ";
const LIVE_LINES = 3;
const PREVIEW_LINES = 3;

/** `expandHint` says how to see more. */
export function collapsedCard(run: Snapshot, canvas: Canvas, expandHint: string): string[] {
  const { status, outcome, tools, failedTools } = run;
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
    ...run.notes.slice(0, 1).map((note) => factLine([note], canvas, INDENT)),
    factLine(
      [used, run.worktree && `on ${run.worktree.branch}`, hidden > 0 && `${count(hidden, "more line")}`, expandHint],
      canvas,
      INDENT,
    ),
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
    ...(earlier > 0 ? [factLine([`… ${count(earlier, "earlier step")} in /subagents`], canvas, INDENT)] : []),
    ...stepLines(run, canvas),
    ...liveLine(run, canvas),
    ...(text.length > 0 ? ["", ...text] : []),
    ...(cut.length > 0 ? [factLine([`The whole ${cut.join(" and ")} is in /subagents`], canvas, INDENT)] : []),
    "",
    ...worktreeLines(worktree, canvas),
    ...notes.flatMap((note) => paragraph(note, "warning", canvas)),
    factLine(
      [run.model, run.thinking, count(turns, "turn"), count(tools, "tool"), tokensOf(run), run.id],
      canvas,
      INDENT,
    ),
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
  return paragraph(
    [`Worktree ${shortPath(worktree.path)}`, worktree.summary, worktree.apply].filter(Boolean).join("\n"),
    "muted",
    canvas,
  );
}

export function paragraph(
  text: string,
  color: "error" | "warning" | "muted" | "dim",
  { theme, width }: Canvas,
): string[] {
  return wrapTextWithAnsi(plain(text), Math.max(2, width - INDENT.length)).map((line) =>
    fitLine(INDENT + theme.fg(color, line), width),
  );
}

export function shortPath(text: string): string {
  return homedir().length > 1 ? text.replaceAll(`${homedir()}/`, "~/") : text;
}

function stepLines({ steps }: Snapshot, canvas: Canvas): string[] {
  const { theme, width, now } = canvas;
  return steps.map(({ state, text, note, at }: Step) => {
    const mark = state === "message" ? theme.fg("accent", "›") : glyph(state === "running" ? "working" : state, canvas);
    const remark = note ? `  ${oneLine(note)}` : "";
    const after = state === "running" ? sinceOf(at, now) : remark;
    // The reason for a failure keeps its place, however long the command.
    const subject = fitLine(oneLine(text), Math.max(width >> 1, width - after.length - 4));
    return fitLine(
      `${INDENT}${mark} ${theme.fg("muted", subject)}${theme.fg(state === "failed" ? "error" : "dim", after)}`,
      width,
    );
  });
}

function liveLine(run: Snapshot, canvas: Canvas): string[] {
  if (run.status === "idle" || (runningStep(run) && !run.asking && !run.retry)) return [];
  const text = canvas.theme.fg(run.asking ? "warning" : "dim", oneLine(statusOf(run, canvas.now)));
  return [fitLine(`${INDENT}${text}`, canvas.width)];
}

export function causeLines(run: Snapshot, canvas: Canvas): string[] {
  return run.cause ? paragraph(run.cause, stateOf(run) === "failed" ? "error" : "muted", canvas) : [];
}

function answer({ output }: Snapshot, { width }: Canvas): string[] {
  const lines = new Markdown(plain(output), 0, 0, getMarkdownTheme()).render(Math.max(4, width - INDENT.length));
  return lines.map((line) => fitLine(INDENT + line.trimEnd(), width));
}
