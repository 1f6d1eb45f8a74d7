// The lists of runs and agents in /subagents.
import { visibleWidth } from "@earendil-works/pi-tui";
import type { Agent } from "../agents/agent.ts";
import type { Catalog } from "../agents/catalog.ts";
import type { Snapshot } from "../run/snapshot.ts";
import type { Supervisor } from "../supervisor/supervisor.ts";
import { oneLine } from "../text.ts";
import { paragraph, shortPath } from "./card.ts";
import { type Canvas, drawRows, duration, factLine, fitLine, rowOf, stateOf, tally, totalCost } from "./row.ts";
import { type WorktreeEntry, worktreeRows } from "./worktree-panel.ts";

export interface Agents {
  catalog: Catalog;
  diagnostics: string[];
}

/** Active runs, then finished ones from the newest. A conversation shows once, as its latest run. */
export function conversations(supervisor: Supervisor): Snapshot[] {
  const seen = new Set<string>();
  return [...supervisor.active(), ...supervisor.finished().reverse()].filter(({ id, session }) => {
    const key = session?.file ?? id;
    return !seen.has(key) && seen.add(key);
  });
}

export function runsTitle(runs: Snapshot[], canvas: Canvas): string {
  const active = runs.filter(({ status }) => status !== "idle");
  const facts = factLine([...tally(active.map(stateOf)), totalCost(runs)], canvas);
  return fitLine(`${canvas.theme.bold("Subagents")}  ${facts}`, canvas.width);
}

export function runLines(runs: Snapshot[], canvas: Canvas, selected?: string): string[] {
  const rows = runs.map((run) => {
    const row = rowOf(run, canvas);
    const ago = run.endedAt && `${duration(canvas.now - run.endedAt).replace(/(?<=[mh])\d+[sm]$/, "")} ago`;
    const extras = ago ? [...(row.extras ?? []).slice(0, -1), ago] : row.extras;
    return {
      ...row,
      extras,
      cursor: run.id === selected ? "› " : "  ",
      tag: canvas.width >= 70 ? run.agent : undefined,
    };
  });
  return drawRows(rows, canvas);
}

/** Problems first, since they are why people look. */
export function agentLines({ catalog, diagnostics }: Agents, canvas: Canvas): (() => string[])[] {
  const { theme, width } = canvas;
  const usable = catalog.entries.flatMap(({ agent, source }) => (agent ? { agent, source } : []));
  const nameWidth = Math.min(24, Math.max(0, ...usable.map(({ agent }) => agent.name.length)));
  const problems = diagnostics.map((text) => () => paragraph(`! ${oneLine(shortPath(text), 600)}`, "warning", canvas));
  const agents = usable.map(({ agent, source }) => () => {
    const name = oneLine(agent.name);
    const facts = oneLine([powersOf(agent), agent.isolation, agent.model].filter(Boolean).join(" · "));
    const gap = " ".repeat(Math.max(0, nameWidth - visibleWidth(name)) + 2);
    return [fitLine(`  ${name}${gap}${theme.fg("muted", source.padEnd(10))}${theme.fg("dim", facts)}`, width)];
  });
  return [...problems, ...agents];
}

function powersOf({ tools, excludeTools }: Agent): string {
  if (!tools) return excludeTools.length > 0 ? `all tools but ${excludeTools.join(", ")}` : "all tools";
  const left = tools.filter((tool) => !excludeTools.includes(tool));
  if (left.length === 0) return "no tools";
  return left.every((tool) => /^(read|grep|find|ls)$/.test(tool)) ? "read-only" : left.join(", ");
}

/** For a Pi without a TUI. */
export function listsAsText(supervisor: Supervisor, agents: Agents, worktrees: WorktreeEntry[]): string {
  const canvas: Canvas = { theme: { fg: (_color, text) => text, bold: (text) => text }, width: 120, now: Date.now() };
  const runs = conversations(supervisor);
  const lines = [
    runsTitle(runs, canvas),
    ...runLines(runs, canvas),
    ...(worktrees.length > 0 ? ["Worktrees", ...worktreeRows(worktrees, canvas)] : []),
    "Agents",
    ...agentLines(agents, canvas).flatMap((draw) => draw()),
  ];
  return lines.map((line) => line.trimEnd()).join("\n");
}
