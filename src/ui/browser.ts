import type { KeybindingsManager, Theme } from "@earendil-works/pi-coding-agent";
import { type Component, type Focusable, Input, type Keybinding, matchesKey, type TUI } from "@earendil-works/pi-tui";
import { messageOf } from "../errors.ts";
import type { Snapshot } from "../run/snapshot.ts";
import type { Supervisor } from "../supervisor/supervisor.ts";
import { oneLine } from "../text.ts";
import { animate } from "./animation.ts";
import { header } from "./card.ts";
import { type Agents, agentLines, conversations, runLines, runsTitle } from "./lists.ts";
import { type Canvas, factLine, fitLine, stateOf, statusOf } from "./row.ts";
import { Transcript } from "./transcript.ts";
import { type WorktreeActions, WorktreePanel, worktreeRows } from "./worktree-panel.ts";

export interface BrowserOptions {
  tui: TUI;
  theme: Theme;
  keys: KeybindingsManager;
  supervisor: Supervisor;
  agents: Agents;
  worktrees: WorktreeActions;
  /** Steers a running child, or continues a finished one. */
  send(id: string, text: string): Promise<unknown>;
  done(): void;
}

/** Rows left to Pi, for its footer and a little of the chat. */
const PI_ROWS = 7;
const WORKTREE_HINTS = ["a apply", "d discard"];

/** The /subagents screen: the lists, one child's transcript, or one worktree's diff. */
export class Browser implements Component, Focusable {
  focused = false;
  readonly capturesViewportInput = true;
  readonly dispose: () => void;
  readonly #options: BrowserOptions;
  readonly #worktrees: WorktreePanel;
  /** A run's id or a worktree's path, so that the cursor stays on its row when the lists reorder. */
  #selected: string | undefined;
  /** How far the agent list is scrolled. The down key goes on into it from the last row above. */
  #agentsFrom = 0;
  #open: { id: string; input: Input; transcript?: Transcript; problem?: string } | undefined;

  constructor(options: BrowserOptions) {
    this.#options = options;
    const { supervisor, tui, worktrees } = options;
    this.#worktrees = new WorktreePanel(worktrees, () => tui.requestRender());
    const stopAnimating = animate(supervisor, () => tui.requestRender());
    // Worktrees come and go with the runs that have one.
    const inWorktrees = () => String(supervisor.active().flatMap(({ id, worktree }) => (worktree ? id : [])));
    let known = inWorktrees();
    const unsubscribe = supervisor.subscribe(() => {
      if (known !== inWorktrees()) this.#worktrees.refresh();
      known = inWorktrees();
    });
    this.dispose = () => {
      stopAnimating();
      unsubscribe();
    };
  }

  invalidate(): void {
    this.#open?.transcript?.invalidate();
  }

  render(width: number): string[] {
    const { theme, supervisor } = this.#options;
    const margin = width > 12 ? " " : "";
    const canvas = { theme, width: width - margin.length * 2, now: Date.now() };
    const run = this.#open && supervisor.snapshot(this.#open.id);
    const rule = theme.fg("border", "─".repeat(width));
    const lines = run ? this.#drawRun(run, canvas) : (this.#drawDiff(canvas) ?? this.#drawLists(canvas));
    return [rule, ...lines.map((line) => margin + line), rule];
  }

  handleInput(data: string): void {
    const { keys, tui } = this.#options;
    const is = (binding: Keybinding) => keys.matches(data, binding);
    const page = Math.max(1, this.#height - 5);
    const moves: [Keybinding, number][] = [
      ["tui.select.up", 1],
      ["tui.select.down", -1],
      ["tui.select.pageUp", page],
      ["tui.select.pageDown", -page],
    ];
    const up = moves.find(([binding]) => is(binding))?.[1] ?? 0;
    const { diff } = this.#worktrees;
    const open = this.#open;
    if (diff) {
      diff.top -= up;
      if (is("tui.select.cancel")) this.#worktrees.diff = undefined;
      this.#worktrees.handleInput(data, diff.worktree);
    } else if (!open) this.#handleListInput(data, up);
    else if (is("tui.select.cancel")) this.#open = undefined;
    else if (is("app.tools.expand")) open.transcript?.toggleExpanded();
    else if (up !== 0) open.transcript?.scroll(up);
    else open.input.handleInput(data);
    tui.requestRender();
  }

  get #height(): number {
    return Math.max(7, this.#options.tui.terminal.rows - PI_ROWS);
  }

  /** The rows that the cursor can be on, and which of them it is on. */
  #cursor(runs: Snapshot[]) {
    const ids = [...runs.map(({ id }) => id), ...this.#worktrees.entries.map(({ worktree }) => worktree.path)];
    const at = Math.max(0, ids.indexOf(this.#selected ?? ""));
    this.#selected = ids[at];
    return { ids, at, run: runs[at], worktree: this.#worktrees.entries[at - runs.length]?.worktree };
  }

  #handleListInput(data: string, up: number): void {
    const { keys, supervisor, agents, done } = this.#options;
    const { ids, at, run, worktree } = this.#cursor(conversations(supervisor));
    this.#worktrees.handleInput(data, worktree);
    if (keys.matches(data, "tui.select.cancel")) done();
    else if (run && keys.matches(data, "tui.select.confirm")) this.#openRun(run.id);
    else if (worktree && keys.matches(data, "tui.select.confirm")) this.#worktrees.showDiff(worktree);
    else if (run && matchesKey(data, "x")) void supervisor.run(run.id)?.stop("Stopped by the user.");
    else {
      const last = Math.max(0, ids.length - 1);
      const position = Math.max(0, at + this.#agentsFrom - up);
      const listed = agents.diagnostics.length + agents.catalog.entries.filter(({ agent }) => agent).length;
      this.#selected = ids[Math.min(position, last)];
      this.#agentsFrom = Math.max(0, Math.min(position - last, listed - 1));
    }
  }

  #openRun(id: string): void {
    const input = new Input({ prompt: "› " });
    const open = { id, input, problem: undefined as string | undefined };
    input.onSubmit = (text) => {
      if (!text.trim()) return;
      input.setValue("");
      open.problem = undefined;
      this.#options.send(id, text).catch((error) => {
        input.setValue(text);
        open.problem = messageOf(error);
        this.#options.tui.requestRender();
      });
    };
    this.#open = open;
  }

  #drawLists(canvas: Canvas): string[] {
    const { supervisor, agents, theme } = this.#options;
    const runs = conversations(supervisor);
    const { entries } = this.#worktrees;
    const { at, worktree } = this.#cursor(runs);
    const notice = this.#worktrees.noticeLines(canvas).slice(0, this.#height - 5);
    const room = this.#height - 3 - notice.length;
    const listed = agentLines(agents, canvas);
    const rowRoom = Math.max(Math.ceil(room * 0.7), room - listed.length);
    const runRows = (shown: Snapshot[]) =>
      runs.length > 0
        ? runLines(shown, canvas, this.#selected)
        : [factLine(["No runs in this session yet"], canvas, "  ")];
    const treeRows =
      entries.length > 0
        ? [fitLine(theme.bold("Worktrees"), canvas.width), ...worktreeRows(entries, canvas, this.#selected)]
        : [];
    const runCount = Math.max(1, runs.length);
    const rowCount = runCount + treeRows.length;
    const cursorRow = worktree ? runCount + 1 + at - runs.length : at;
    const from = Math.max(0, Math.min(cursorRow - (rowRoom >> 1), rowCount - rowRoom));
    const rows = [
      ...(from < runCount ? runRows(runs.slice(from, from + rowRoom)) : []),
      ...treeRows.slice(Math.max(0, from - runCount)),
    ].slice(0, rowRoom);
    const agentRoom = room - rows.length;
    const fitsWhole = listed.length <= agentRoom && listed.flatMap((draw) => draw()).length <= agentRoom;
    if (fitsWhole) this.#agentsFrom = 0;
    const below = listed.slice(this.#agentsFrom, this.#agentsFrom + agentRoom).flatMap((draw) => draw());
    const more = (rowCount > rowRoom || !fitsWhole) && `${this.#key("tui.select.down")} more`;
    const enter = this.#key("tui.select.confirm");
    const hints = worktree ? [`${enter} diff`, ...WORKTREE_HINTS] : [`${enter} open`, "x stop"];
    return [
      runsTitle(runs, canvas),
      ...rows,
      fitLine(theme.bold("Agents"), canvas.width),
      ...below.slice(0, agentRoom),
      ...notice,
      factLine([...hints, `${this.#key("tui.select.cancel")} close`, more], canvas),
    ];
  }

  #drawDiff(canvas: Canvas): string[] | undefined {
    const { diff } = this.#worktrees;
    if (!diff) return undefined;
    const notice = this.#worktrees.noticeLines(canvas);
    return [
      fitLine(canvas.theme.bold(oneLine(diff.worktree.branch)), canvas.width),
      ...this.#worktrees.diffLines(canvas, Math.max(1, this.#height - 2 - notice.length)),
      ...notice,
      factLine([...WORKTREE_HINTS, `${this.#key("tui.select.cancel")} back`, "↑↓ scroll"], canvas),
    ];
  }

  #drawRun(run: Snapshot, canvas: Canvas): string[] {
    const { tui, theme } = this.#options;
    const open = this.#open;
    if (!open) return [];
    if (run.session) open.transcript ??= new Transcript(run.session.file, run.session.cwd, tui);
    const room = this.#height - 4;
    const body = open.transcript?.render(canvas.width, room, run.phase === "writing" ? run.output : "") ?? [];
    const state = stateOf(run);
    const waiting = run.unread.length > 0 ? ` · not read yet: ${run.unread.join(" | ")}` : "";
    const status = open.problem ?? `${state === "done" ? "Done" : statusOf(run, canvas.now)}${waiting}`;
    open.input.focused = this.focused;
    const hints = [
      `${this.#key("tui.input.submit")} ${run.status === "idle" ? "continue" : "steer"}`,
      `${this.#key("tui.select.cancel")} back`,
      open.transcript?.isFollowing === false ? "scrolled back" : "↑↓ scroll",
      `${this.#key("app.tools.expand")} expand`,
    ];
    return [
      ...header(run, canvas),
      ...body,
      ...Array<string>(room - body.length).fill(""),
      fitLine(theme.fg(open.problem || state === "failed" ? "error" : "muted", oneLine(status, 400)), canvas.width),
      ...open.input.render(Math.max(4, canvas.width)).map((line) => fitLine(line, canvas.width)),
      factLine(hints, canvas),
    ];
  }

  #key(binding: Keybinding): string {
    return this.#options.keys.getKeys(binding)[0]?.replace("escape", "esc") ?? "";
  }
}
