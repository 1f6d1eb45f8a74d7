// A tool call's block in the chat.

import type { Stage } from "../flow/units.ts";
import type { WorktreeResult } from "../library.d.ts";
import type { Snapshot } from "../run/snapshot.ts";
import { count, oneLine } from "../text.ts";
import { collapsedCard, expandedCard, paragraph, worktreeLines } from "./card.ts";
import {
  type Canvas,
  drawRows,
  drawRuns,
  factLine,
  fitLine,
  type Row,
  rowOf,
  type State,
  stateOf,
  statusOf,
  tally,
  totalCost,
} from "./row.ts";

/** What a block is drawn from. It is stored with the tool's result, so that it draws after a restart too. */
export interface Details {
  runs: Snapshot[];
  chain?: boolean;
  /** The runs show elsewhere. One line that starts with these words stands for them. */
  brief?: string;
  /** The lines that follow it. The first is always drawn. */
  more?: string[];
  /** On a journal entry: draw it in the chat. */
  drawn?: boolean;
  /** A flow's. */
  branch?: string;
  units?: UnitView[];
}

interface UnitView {
  name: string;
  stage: Stage;
  evidence?: string;
  /** Where its unmerged work is. Stored sessions have it under this name. */
  kept?: WorktreeResult;
  /** The implementer's, then the reviewer's. */
  runs: Snapshot[];
}

interface View {
  expanded: boolean;
  expandHint: string;
}

const EVIDENCE_LINES = 3;
/** With the title and the totals, a block has at most 12 lines. */
const MAX_ROWS = 10;
const STAGES: Record<Stage, [State, string]> = {
  preparing: ["working", "Preparing its worktree"],
  implementing: ["working", "Implementing"],
  waiting: ["built", "Built, waiting for its turn"],
  rebasing: ["working", "Rebasing"],
  validating: ["working", "Validating"],
  reviewing: ["working", "Reviewing"],
  merging: ["working", "Merging"],
  merged: ["done", "Merged"],
  done: ["done", "Validated, nothing to merge"],
  blocked: ["failed", "Blocked"],
  failed: ["failed", "Not merged"],
  stopped: ["stopped", "Not merged"],
};

export function drawBlock(details: Details, canvas: Canvas, { expanded, expandHint }: View): string[] {
  const { runs, chain, brief, units, branch } = details;
  if (brief) {
    const names = runs.length > MAX_ROWS ? count(runs.length, "run") : runs.map(({ name }) => name).join(", ");
    const more = details.more?.slice(0, expanded ? undefined : 1) ?? [];
    return [factLine([`${brief} ${names}`], canvas), ...more.flatMap((line) => paragraph(line, "muted", canvas))];
  }
  if (units) return [titleLine(`flow into ${branch}`, canvas), ...drawUnits(units, canvas, expanded)];
  const [only] = runs;
  if (only && runs.length === 1) return expanded ? expandedCard(only, canvas) : collapsedCard(only, canvas, expandHint);

  const calls = runs.map(({ agent, call }) => ({ agent, item: call.item }));
  const shown = mostTelling(runs);
  const hidden = runs.length - shown.length;
  return [
    titleLine(titleFor(calls, chain), canvas),
    ...drawRuns(shown, canvas),
    totalsLine(runs.map(stateOf), runs, canvas, hidden > 0 ? `${hidden} more in /subagents` : undefined),
    ...(expanded ? cardsOf(shown, canvas) : []),
  ];
}

function drawUnits(units: UnitView[], canvas: Canvas, expanded: boolean): string[] {
  const rows = units.map((unit) => unitRow(unit, canvas));
  const table = drawRows(rows, canvas);
  const [states, runs] = [rows.map(({ state }) => state), units.flatMap((unit) => unit.runs)];
  const totals = totalsLine(states, runs, canvas);
  if (!expanded) return [...table.flatMap((row, index) => [row, ...evidenceLines(units[index], canvas)]), totals];
  const more = (unit: UnitView) => [
    ...cardsOf(unit.runs, canvas),
    ...(unit.evidence ? paragraph(unit.evidence, "error", canvas) : []),
    ...worktreeLines(unit.kept, canvas),
  ];
  return [...table, totals, ...units.flatMap(more)];
}

const cardsOf = (runs: Snapshot[], canvas: Canvas) => runs.flatMap((run) => ["", ...expandedCard(run, canvas)]);

/** Parallel runs of one agent are counted together. In a chain, only the runs of a step's items are. */
export function titleFor(runs: { agent: string; item?: unknown }[], chain?: boolean): string {
  const groups: (typeof runs)[] = [];
  for (const run of runs) {
    const isFanOut = run.item !== undefined && groups.at(-1)?.[0]?.item !== undefined;
    const candidates = chain ? groups.slice(isFanOut ? -1 : groups.length) : groups;
    const group = candidates.find(([first]) => first?.agent === run.agent);
    if (group) group.push(run);
    else groups.push([run]);
  }
  const labels = groups.map(([first, ...rest]) => `${first?.agent}${rest.length > 0 ? ` × ${rest.length + 1}` : ""}`);
  return labels.join(chain ? " → " : ", ");
}

export function titleLine(title: string, { theme, width }: Canvas): string {
  return fitLine(theme.fg("toolTitle", theme.bold(oneLine(title))), width);
}

/** The runs that get a row, in their order. Of too many, failures and those at work share the room, and others get the rest. */
function mostTelling(runs: Snapshot[]): Snapshot[] {
  if (runs.length <= MAX_ROWS) return runs;
  const inState = (state: State) => runs.filter((run) => stateOf(run) === state);
  const [failed, busy] = [inState("failed"), [...inState("needs you"), ...inState("working")]];
  const steps = runs.filter(({ call }) => call.item === undefined);
  const rest = busy.length > 0 ? [] : runs;
  const ranked = [...failed.slice(0, MAX_ROWS / 2), ...busy, ...failed, ...steps, ...rest];
  const chosen = [...new Set(ranked)].slice(0, MAX_ROWS);
  return runs.filter((run) => chosen.includes(run));
}

function totalsLine(states: State[], runs: Snapshot[], canvas: Canvas, pointer = "/subagents"): string {
  return factLine([...tally(states), totalCost(runs), pointer], canvas);
}

function unitRow({ name, stage, evidence, kept, runs }: UnitView, canvas: Canvas): Row {
  const [state, words] = STAGES[stage];
  const live = runs.find(({ status }) => status !== "idle");
  const detail = live
    ? statusOf(live, canvas.now)
    : (evidence?.split("\n", 1)[0]?.replace(/:$/, "") ?? (kept && `work is on ${kept.branch}`));
  const extras = live ? rowOf(live, canvas).extras : [totalCost(runs)].filter(Boolean);
  return { state: live ? stateOf(live) : state, name, text: detail ? `${words}: ${detail}` : words, extras };
}

/** The end of the evidence, which is where a command says why it failed. The unit's row has the first line. */
function evidenceLines(unit: UnitView | undefined, canvas: Canvas): string[] {
  const [, ...lines] = unit?.evidence?.split("\n") ?? [];
  const telling = lines.filter((line) => line.trim() && !line.startsWith("Command exited with code"));
  return telling.slice(-EVIDENCE_LINES).map((line) => factLine([line], canvas, "    "));
}
