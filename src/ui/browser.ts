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

export interface BrowserOptions {
  tui: TUI;
  theme: Theme;
  keys: KeybindingsManager;
  supervisor: Supervisor;
  agents: Agents;
  /** Steers a running child, or continues a finished one. */
  send(id: string, text: string): Promise<unknown>;
  done(): void;
}

/** Rows left to Pi, for its footer and a little of the chat. */
const PI_ROWS = 7;

/** The /subagents screen: the lists, or one child's transcript. */
export class Browser implements Component, Focusable {
  focused = false;
  readonly capturesViewportInput = true;
  readonly dispose: () => void;
  readonly #options: BrowserOptions;
  /** An id, so that the cursor stays on its run when the list reorders. */
  #selected: string | undefined;
  /** How far the agent list is scrolled. The down key goes on into it from the last run. */
  #agentsFrom = 0;
  #open: { id: string; input: Input; transcript?: Transcript; problem?: string } | undefined;

  constructor(options: BrowserOptions) {
    this.#options = options;
    this.dispose = animate(options.supervisor, () => options.tui.requestRender());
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
    return [rule, ...(run ? this.#drawRun(run, canvas) : this.#drawLists(canvas)).map((line) => margin + line), rule];
  }

  handleInput(data: string): void {
    const { keys, tui } = this.#options;
    const is = (binding: Keybinding) => keys.matches(data, binding);
    const page = Math.max(1, this.#height - 5);
    const up = is("tui.select.up")
      ? 1
      : is("tui.select.down")
        ? -1
        : is("tui.select.pageUp")
          ? page
          : is("tui.select.pageDown")
            ? -page
            : 0;
    const open = this.#open;
    if (!open) this.#handleListInput(data, up);
    else if (is("tui.select.cancel")) this.#open = undefined;
    else if (is("app.tools.expand")) open.transcript?.toggleExpanded();
    else if (up !== 0) open.transcript?.scroll(up);
    else open.input.handleInput(data);
    tui.requestRender();
  }

  get #height(): number {
    return Math.max(7, this.#options.tui.terminal.rows - PI_ROWS);
  }

  #cursor(runs: Snapshot[]): number {
    const at = Math.max(
      0,
      runs.findIndex(({ id }) => id === this.#selected),
    );
    this.#selected = runs[at]?.id;
    return at;
  }

  #handleListInput(data: string, up: number): void {
    const { keys, supervisor, agents, done } = this.#options;
    const runs = conversations(supervisor);
    const at = this.#cursor(runs);
    const run = runs[at];
    if (keys.matches(data, "tui.select.cancel")) done();
    else if (run && keys.matches(data, "tui.select.confirm")) this.#openRun(run.id);
    else if (run && matchesKey(data, "x")) void supervisor.run(run.id)?.stop("Stopped by the user.");
    else {
      const last = Math.max(0, runs.length - 1);
      const position = Math.max(0, at + this.#agentsFrom - up);
      const listed = agents.diagnostics.length + agents.catalog.entries.filter(({ agent }) => agent).length;
      this.#selected = runs[Math.min(position, last)]?.id;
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
    const at = this.#cursor(runs);
    const room = this.#height - 3;
    const listed = agentLines(agents, canvas);
    const runRoom = Math.max(Math.ceil(room * 0.7), room - listed.length);
    const from = Math.max(0, Math.min(at - (runRoom >> 1), runs.length - runRoom));
    const rows = runLines(runs.slice(from, from + runRoom), canvas, this.#selected);
    if (rows.length === 0) rows.push(factLine(["No runs in this session yet"], canvas, "  "));
    const agentRoom = room - rows.length;
    const fitsWhole = listed.length <= agentRoom && listed.flatMap((draw) => draw()).length <= agentRoom;
    if (fitsWhole) this.#agentsFrom = 0;
    const below = listed.slice(this.#agentsFrom, this.#agentsFrom + agentRoom).flatMap((draw) => draw());
    const more = (runs.length > runRoom || !fitsWhole) && `${this.#key("tui.select.down")} more`;
    return [
      runsTitle(runs, canvas),
      ...rows,
      fitLine(theme.bold("Agents"), canvas.width),
      ...below.slice(0, agentRoom),
      factLine(
        [`${this.#key("tui.select.confirm")} open`, "x stop", `${this.#key("tui.select.cancel")} close`, more],
        canvas,
      ),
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
