// One line for one run, and the pieces that every view shares.

import type { Theme, ThemeColor } from "@earendil-works/pi-coding-agent";
import { truncateToWidth, visibleWidth } from "@earendil-works/pi-tui";
import { activityOf, resultStatusOf, runningStep, type Snapshot } from "../run/snapshot.ts";
import { count, oneLine, present } from "../text.ts";

export const FRAME_MS = 100;

export interface Canvas {
  theme: Pick<Theme, "fg" | "bold">;
  width: number;
  now: number;
}

const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
/** In the order of a tally. */
const STATES = {
  done: ["✓", "success"],
  failed: ["✗", "error"],
  stopped: ["■", "muted"],
  skipped: ["·", "dim"],
  "needs you": ["?", "warning"],
  working: ["", "accent"],
  built: ["○", "muted"],
  queued: ["·", "dim"],
} as const satisfies Record<string, [string, ThemeColor]>;

export type State = keyof typeof STATES;

export interface Row {
  state: State;
  /** Comes before the glyph, and is two columns wide. */
  cursor?: string;
  name: string;
  /** A second, dim column. */
  tag?: string;
  text: string;
  /** Right-aligned. The first go first when the row is narrow. */
  extras?: string[];
  /** The text is a title, and says nothing of the state. */
  calm?: boolean;
}

export function stateOf(run: Snapshot): State {
  if (run.status === "queued") return "queued";
  if (run.status === "running") return run.asking ? "needs you" : "working";
  const status = resultStatusOf(run);
  return status === "completed" ? "done" : status;
}

export function glyph(state: State, { theme, now }: Canvas): string {
  const [mark, color] = STATES[state];
  return theme.fg(color, mark || SPINNER.charAt(Math.floor(now / FRAME_MS) % SPINNER.length));
}

/** What a run is doing, or how it ended. */
export function statusOf(run: Snapshot, now: number): string {
  if (run.outcome === "completed") return gist(run.output);
  if (run.outcome === "skipped") return "Skipped";
  if (run.status === "idle") return run.cause?.split("\n", 1)[0]?.replace(/ Nearest:$/, "") ?? "Stopped";
  const step = !run.asking && !run.retry && runningStep(run);
  return step ? `${step.text}${sinceOf(step.at, now)}` : activityOf(run, now);
}

export const sinceOf = (at: number, now: number) => (now - at >= 2000 ? ` · ${duration(now - at)}` : "");

export function rowOf(run: Snapshot, { now, width }: Canvas): Row {
  const { name, model, thinking, turns, tools } = run;
  const wide = width >= 140 && turns > 0;
  const more = wide
    ? [tokensOf(run), count(turns, "turn"), count(tools, "tool"), thinking, model?.replace(/^[^/]*\//, "")]
    : [];
  const extras = present([...more, dollars(run.cost), elapsedOf(run, now)]);
  return { state: stateOf(run), name, text: statusOf(run, now), extras };
}

export function drawRuns(runs: Snapshot[], canvas: Canvas): string[] {
  const rows = runs.map((run) => rowOf(run, canvas));
  return drawRows(rows, canvas);
}

/** Draws rows with their names in one column. Every field is taken as untrusted text. */
export function drawRows(rows: Row[], canvas: Canvas): string[] {
  const { theme, width } = canvas;
  const names = rows.map(({ name }) => oneLine(name, 60));
  const roomForNames = Math.max(6, Math.floor(width / (rows.length > 1 ? 4 : 3)));
  const nameWidth = Math.min(Math.max(...names.map(visibleWidth)), roomForNames);
  const tags = rows.map(({ tag = "" }) => oneLine(tag, 14));
  const tagWidth = Math.max(...tags.map((tag) => (tag ? visibleWidth(tag) + 2 : 0)));
  return rows.map(({ state, cursor = "", text: raw, extras = [], calm }, index) => {
    const text = oneLine(raw, width + 1);
    const room = width - cursor.length - nameWidth - tagWidth - 4;
    const urgent = !calm && (state === "failed" || state === "needs you");
    const wanted = Math.min(visibleWidth(text), urgent ? room : 24);
    let right = extras.map((extra) => oneLine(extra, 40));
    while (right.length > 0 && room - visibleWidth(right.join(" · ")) - 2 < wanted) right = right.slice(1);
    const tail = right.length > 0 ? `  ${right.join(" · ")}` : "";
    const lead = `${theme.fg("accent", cursor)}${glyph(state, canvas)} `;
    const quietColor = calm || state === "done" || state === "working" ? "text" : "muted";
    const color = urgent ? STATES[state][1] : quietColor;
    if (room < 8) return fitLine(lead + theme.fg(color, text), width);
    const middle = theme.fg(color, cut(text, room - visibleWidth(tail), tail !== ""));
    const tag = tagWidth > 0 ? theme.fg("muted", cut(tags[index] ?? "", tagWidth, true)) : "";
    return `${lead}${theme.bold(cut(names[index] ?? "", nameWidth, true))}  ${tag}${middle}${theme.fg("dim", tail)}`;
  });
}

/** For text without styles. Measuring is much cheaper than truncating, and most text fits. */
function cut(text: string, width: number, pad: boolean): string {
  const fitted = visibleWidth(text) <= width ? text : truncateToWidth(text, width, "…").replaceAll("\x1b[0m", "");
  return pad ? fitted + " ".repeat(Math.max(0, width - visibleWidth(fitted))) : fitted;
}

export function fitLine(line: string, width: number): string {
  return visibleWidth(line) <= width ? line : truncateToWidth(line, width, "…");
}

/** One line of untrusted text in one colour. */
export function textLine(text: string, color: ThemeColor, { theme, width }: Canvas, indent = ""): string {
  return theme.fg(color, cut(indent + oneLine(text, width + 1), width, false));
}

export function heading(text: string, { theme, width }: Canvas): string {
  return fitLine(theme.bold(oneLine(text)), width);
}

/** A dim line of facts, of which the empty ones are left out. */
export function factLine(facts: (string | false | undefined)[], canvas: Canvas, indent = ""): string {
  return textLine(present(facts).join(" · "), "dim", canvas, indent);
}

export function tally(states: State[]): string[] {
  return Object.keys(STATES).flatMap((state) => {
    const amount = states.filter((each) => each === state).length;
    return amount > 0 ? `${amount} ${state}` : [];
  });
}

export function elapsedOf({ startedAt, endedAt }: Snapshot, now: number): string {
  return startedAt === undefined ? "" : duration((endedAt ?? now) - startedAt);
}

export function duration(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  const pair = (units: number, large: string, small: string) =>
    `${Math.floor(units / 60)}${large}${String(units % 60).padStart(2, "0")}${small}`;
  if (seconds < 60) return `${seconds}s`;
  return seconds < 3600 ? pair(seconds, "m", "s") : pair(Math.floor(seconds / 60), "h", "m");
}

export function dollars(cost: number): string {
  if (cost <= 0) return "";
  return cost < 0.005 ? "<$0.01" : `$${cost.toFixed(2)}`;
}

export function totalCost(runs: Snapshot[]): string {
  return dollars(runs.reduce((sum, { cost }) => sum + cost, 0));
}

export function tokensOf({ tokensIn, tokensOut }: Snapshot): string {
  const short = (tokens: number) => (tokens < 1000 ? tokens : `${(tokens / 1000).toFixed(tokens < 10_000 ? 1 : 0)}k`);
  return tokensIn + tokensOut > 0 ? `↑${short(tokensIn)} ↓${short(tokensOut)}` : "";
}

/** The first line of an answer that is more than a heading. */
function gist(answer: string): string {
  const lines = answer.trimStart().slice(0, 1000).split("\n");
  const line = lines.find((each) => /^\s*[^#\s]/.test(each) && !/^[\s`~=*_-]*$|^```/.test(each)) ?? lines[0] ?? "";
  return line.replaceAll("**", "").trim() || "Done";
}
