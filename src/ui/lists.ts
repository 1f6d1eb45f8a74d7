// The lists of /subagents: runs, worktrees and agents.

import { visibleWidth } from "@earendil-works/pi-tui";
import type { Agent } from "../agents/agent.ts";
import { READ_ONLY_TOOLS } from "../names.ts";
import type { Configuration } from "../plan/parent.ts";
import type { Snapshot } from "../run/snapshot.ts";
import type { Supervisor } from "../supervisor/supervisor.ts";
import { oneLine } from "../text.ts";
import { paragraph, shortPath } from "./card.ts";
import {
  type Canvas,
  drawRows,
  duration,
  factLine,
  fitLine,
  heading,
  type Row,
  rowOf,
  stateOf,
  tally,
  totalCost,
} from "./row.ts";
import type { WorktreeEntry } from "./worktree-panel.ts";

export type Agents = Pick<Configuration, "catalog" | "diagnostics">;

/** Something that the cursor can be on. One that is no run, worktree or agent is a problem, which is its `id`. */
export interface Item {
  id: string;
  run?: Snapshot;
  entry?: WorktreeEntry;
  agent?: Agent;
  source?: string;
}

/** Active runs, then finished ones from the newest. A conversation shows once, as its latest run. */
export function conversations(supervisor: Supervisor): Snapshot[] {
  const seen = new Set<string>();
  return [...supervisor.active(), ...supervisor.finished().reverse()].filter(({ id, session }) => {
    const key = session?.file ?? id;
    return !seen.has(key) && seen.add(key);
  });
}

/** Problems come before the agents, since they are why people look. */
export function listItems(runs: Snapshot[], worktrees: WorktreeEntry[], { catalog, diagnostics }: Agents): Item[] {
  const { entries, ignoredKeys } = catalog;
  const ignored = ignoredKeys.length > 0 ? [`Keys that have no effect here: ${ignoredKeys.join(", ")}`] : [];
  return [
    ...runs.map((run) => ({ id: run.id, run })),
    ...worktrees.map((entry) => ({ id: entry.worktree.path, entry })),
    ...[...diagnostics, ...ignored].map((id) => ({ id })),
    ...entries.flatMap(({ agent, source }) => (agent ? { id: `agent ${agent.name}`, agent, source } : [])),
  ];
}

export function runsTitle(runs: Snapshot[], canvas: Canvas): string {
  const active = runs.filter(({ status }) => status !== "idle");
  const facts = runs.length > 0 ? [...tally(active.map(stateOf)), totalCost(runs)] : ["No runs in this session yet"];
  return fitLine(`${canvas.theme.bold("Subagents")}  ${factLine(facts, canvas)}`, canvas.width);
}

/** At most `height` lines around the item at `cursor`. Items far from it are not drawn. */
export function drawLists(items: Item[], cursor: number, height: number, canvas: Canvas) {
  const near = items.slice(Math.max(0, cursor - height), cursor + height + 1);
  const markOf = (item: Item) => (item === items[cursor] ? "› " : "  ");
  const rowsOf = (rowFor: (item: Item) => Row | undefined) => {
    const rows = near.flatMap((item) => [rowFor(item) ?? []].flat().map((row) => ({ ...row, cursor: markOf(item) })));
    return drawRows(rows, canvas).map((line) => [line]);
  };
  const others = near.filter(({ run, entry }) => !run && !entry);
  const nameWidth = Math.min(24, Math.max(0, ...others.map(({ agent }) => agent?.name.length ?? 0)));
  const titled = (title: string, [first, ...rest]: string[][]) =>
    first ? [[heading(title, canvas), ...first], ...rest] : [];
  const runs = rowsOf(({ run }) => run && runRow(run, canvas));
  const worktrees = rowsOf(({ entry }) => entry && worktreeRow(entry));
  const agents = others.map((item) => agentLines(item, markOf(item), nameWidth, canvas));
  const blocks = [...runs, ...titled("Worktrees", worktrees), ...titled("Agents", agents)];
  const lines = blocks.flat();
  const cursorLine = blocks.slice(0, Math.min(cursor, height)).flat().length;
  const top = Math.max(0, Math.min(cursorLine - ((height - 1) >> 1), lines.length - height));
  return { lines: lines.slice(top, top + height), hasMore: top + height < lines.length };
}

/** For a Pi without a TUI. */
export function listsAsText(runs: Snapshot[], worktrees: WorktreeEntry[], agents: Agents): string {
  const canvas: Canvas = { theme: { fg: (_color, text) => text, bold: (text) => text }, width: 160, now: Date.now() };
  const { lines } = drawLists(listItems(runs, worktrees, agents), -1, Number.MAX_SAFE_INTEGER, canvas);
  return [runsTitle(runs, canvas), ...lines].map((line) => line.trimEnd()).join("\n");
}

function runRow(run: Snapshot, canvas: Canvas): Row {
  const row = rowOf(run, canvas);
  const ago = run.endedAt && `${duration(canvas.now - run.endedAt).replace(/(?<=[mh])\d+[sm]$/, "")} ago`;
  const extras = ago ? [...(row.extras ?? []).slice(0, -1), ago] : row.extras;
  return { ...row, extras, tag: canvas.width >= 70 ? run.agent : undefined };
}

function worktreeRow({ worktree, inUse, shortStat }: WorktreeEntry): Row {
  const name = worktree.branch.replace("subagent/", "");
  return inUse ? { state: "working", name, text: "In use" } : { state: "built", name, text: shortStat || "No commits" };
}

function agentLines({ id, agent, source = "" }: Item, mark: string, nameWidth: number, canvas: Canvas): string[] {
  const { theme, width } = canvas;
  const lead = theme.fg("accent", mark);
  if (!agent) {
    const [first = "", ...rest] = paragraph(`! ${oneLine(shortPath(id), 600)}`, "warning", canvas);
    return [fitLine(lead + first.trimStart(), width), ...rest];
  }
  const name = oneLine(agent.name);
  const gap = " ".repeat(Math.max(0, nameWidth - visibleWidth(name)) + 2);
  const traits = [powersOf(agent), agent.isolation, agent.model?.join(" or "), agent.userOnly && "only you start it"];
  const facts = factLine([...traits, shortPath(agent.file)], canvas);
  return [
    fitLine(`${lead}${name}${gap}${theme.fg("muted", source.padEnd(10))}${facts}`, width),
    factLine([agent.description], canvas, "    "),
  ];
}

function powersOf({ tools, excludeTools }: Agent): string {
  if (!tools) return excludeTools.length > 0 ? `all tools but ${excludeTools.join(", ")}` : "all tools";
  const left = tools.filter((tool) => !excludeTools.includes(tool));
  if (left.length === 0) return "no tools";
  return left.every((tool) => READ_ONLY_TOOLS.includes(tool)) ? "read-only" : left.join(", ");
}
