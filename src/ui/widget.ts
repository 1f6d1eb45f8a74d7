import type { ExtensionAPI, ExtensionUIContext } from "@earendil-works/pi-coding-agent";
import type { Run } from "../run/run.ts";
import type { Snapshot } from "../run/snapshot.ts";
import { isDrawnInChat } from "../run/snapshot.ts";
import type { Supervisor } from "../supervisor/supervisor.ts";
import { animate } from "./animation.ts";
import { type Canvas, drawRows, factLine, rowOf, type State, stateOf, tally } from "./row.ts";

const KEY = "subagents";
const MAX_LINES = 6;
const URGENCY: State[] = ["needs you", "working", "queued", "failed", "stopped", "done", "skipped"];

export function drawWidget(runs: Snapshot[], canvas: Canvas): string[] {
  const sorted = runs.toSorted((a, b) => URGENCY.indexOf(stateOf(a)) - URGENCY.indexOf(stateOf(b)));
  const rest = sorted.length > MAX_LINES ? sorted.splice(MAX_LINES - 1) : [];
  const rows = drawRows(
    sorted.map((run) => rowOf(run, canvas)),
    canvas,
  );
  return rest.length > 0
    ? [...rows, factLine([`… ${rest.length} more`, ...tally(rest.map(stateOf)), "/subagents"], canvas)]
    : rows;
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
    const runs = all.filter(
      ({ snapshot: { background, origin } }) => background || (origin !== "tool" && origin !== "flow"),
    );
    if (runs.length === 0) return;
    for (const { snapshot } of runs) this.#ids.add(snapshot.id);
    this.#ui.setWidget(KEY, (tui, theme) => ({
      dispose: animate(this.#supervisor, () => tui.requestRender()),
      invalidate() {},
      render: (width) => {
        if (this.#hidden || width < 3) return [];
        const shown = [...this.#ids]
          .flatMap((id) => this.#supervisor.snapshot(id) ?? [])
          .filter((run) => !isDrawnInChat(run));
        return drawWidget(shown, { theme, width: width - 2, now: Date.now() }).map((line) => ` ${line}`);
      },
    }));
  }
}
