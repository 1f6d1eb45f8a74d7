import type { ExtensionAPI, ExtensionUIContext } from "@earendil-works/pi-coding-agent";
import type { Run } from "../run/run.ts";
import { isDrawnInChat, type Snapshot } from "../run/snapshot.ts";
import { whileBusy } from "../supervisor/activity.ts";
import type { Supervisor } from "../supervisor/supervisor.ts";
import { type Canvas, drawRuns, FRAME_MS, factLine, type State, stateOf, tally } from "./row.ts";

const KEY = "subagents";
const MAX_LINES = 6;
const URGENCY: State[] = ["needs you", "working", "queued", "failed", "stopped", "done", "skipped"];

export function drawWidget(runs: Snapshot[], canvas: Canvas): string[] {
  const sorted = runs.toSorted((a, b) => URGENCY.indexOf(stateOf(a)) - URGENCY.indexOf(stateOf(b)));
  const rest = sorted.length > MAX_LINES ? sorted.splice(MAX_LINES - 1) : [];
  const more = [`… ${rest.length} more`, ...tally(rest.map(stateOf)), "/subagents"];
  return [...drawRuns(sorted, canvas), ...(rest.length > 0 ? [factLine(more, canvas)] : [])];
}

/** The rows above the editor. */
export class Widget {
  readonly #ui: ExtensionUIContext;
  readonly #supervisor: Supervisor;
  readonly #ids = new Set<string>();
  #hidden = false;

  constructor(pi: ExtensionAPI, ui: ExtensionUIContext, supervisor: Supervisor) {
    this.#ui = ui;
    this.#supervisor = supervisor;
    pi.on("input", ({ source }) => {
      if (source === "extension" || this.#ids.size === 0) return;
      for (const id of this.#ids) if (!supervisor.run(id)) this.#ids.delete(id);
      if (this.#ids.size === 0) ui.setWidget(KEY, undefined);
    });
  }

  /** The widget is hidden while /subagents shows the same runs. */
  setHidden(hidden: boolean): void {
    this.#hidden = hidden;
  }

  /** Takes the runs that have no live block of their own in the chat. */
  add(all: Run[]): void {
    const hasBlock = ({ background, origin }: Snapshot) => !background && (origin === "tool" || origin === "flow");
    const runs = all.filter(({ snapshot }) => !hasBlock(snapshot));
    if (runs.length === 0) return;
    for (const { snapshot } of runs) this.#ids.add(snapshot.id);
    this.#ui.setWidget(KEY, (tui, theme) => ({
      dispose: whileBusy(this.#supervisor, FRAME_MS, () => tui.requestRender()),
      invalidate() {},
      render: (width) => {
        if (this.#hidden || width < 3) return [];
        const latest = [...this.#ids].flatMap((id) => this.#supervisor.snapshot(id) ?? []);
        const shown = latest.filter((run) => !isDrawnInChat(run));
        return drawWidget(shown, { theme, width: width - 2, now: Date.now() }).map((line) => ` ${line}`);
      },
    }));
  }
}
