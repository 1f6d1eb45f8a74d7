import type { KeybindingsManager, Theme } from "@earendil-works/pi-coding-agent";
import { type Component, type Focusable, type Keybinding, matchesKey, type TUI } from "@earendil-works/pi-tui";
import type { Agent } from "../agents/agent.ts";
import { whileBusy } from "../supervisor/activity.ts";
import type { Supervisor } from "../supervisor/supervisor.ts";
import { type Agents, conversations, drawLists, type Item, listItems, runsTitle } from "./lists.ts";
import { FRAME_MS, factLine } from "./row.ts";
import { type Frame, type KeyPress, runScreen, type Screen, taskScreen } from "./screens.ts";
import { WORKTREE_HINTS, type WorktreeActions, WorktreePanel } from "./worktree-panel.ts";

interface BrowserOptions {
  tui: TUI;
  theme: Theme;
  keys: KeybindingsManager;
  supervisor: Supervisor;
  agents: Agents;
  worktrees: WorktreeActions;
  /** Steers a running child, or continues a finished one. */
  send(id: string, text: string): Promise<unknown>;
  /** Starts an agent in the background, and resolves with the run's id. */
  start(agent: string, task: string): Promise<string>;
  /** The step that sends a run's call to the background, if it can be sent there. */
  backgroundMover(id: string): (() => void) | undefined;
  done(): void;
}

/** Rows left to Pi, for its footer and a little of the chat. */
const PI_ROWS = 7;

/** The /subagents screen: the lists, or the screen that was opened from them. */
export class Browser implements Component, Focusable {
  focused = false;
  readonly capturesViewportInput = true;
  readonly dispose: () => void;
  readonly #options: BrowserOptions;
  readonly #worktrees: WorktreePanel;
  /** An item's id, so that the cursor stays on it when the lists reorder. */
  #selected: string | undefined;
  #screen: Screen | undefined;

  constructor(options: BrowserOptions) {
    this.#options = options;
    const { supervisor, tui, worktrees } = options;
    this.#worktrees = new WorktreePanel(worktrees, () => tui.requestRender());
    // Worktrees come and go with the runs that have one.
    const inWorktrees = () => String(supervisor.active().flatMap(({ id, worktree }) => (worktree ? id : [])));
    let known = inWorktrees();
    this.dispose = whileBusy(supervisor, FRAME_MS, () => {
      if (known !== inWorktrees()) this.#worktrees.refresh();
      known = inWorktrees();
      tui.requestRender();
    });
  }

  invalidate(): void {
    this.#screen?.invalidate?.();
  }

  render(width: number): string[] {
    const { theme, keys } = this.#options;
    const margin = width > 12 ? " " : "";
    const hint: Frame["hint"] = (key, action) => `${keys.getKeys(key)[0]?.replace("escape", "esc") ?? ""} ${action}`;
    const canvas = { theme, width: width - margin.length * 2, now: Date.now() };
    const frame = { ...canvas, height: this.#height, focused: this.focused, hint };
    const rule = theme.fg("border", "─".repeat(width));
    return [rule, ...(this.#screen?.draw(frame) ?? this.#drawLists(frame)).map((line) => margin + line), rule];
  }

  handleInput(data: string): void {
    const { keys, tui, done } = this.#options;
    const is = (binding: Keybinding) => keys.matches(data, binding);
    const page = Math.max(1, this.#height - 5);
    const moves: [Keybinding, number][] = [
      ["tui.select.up", 1],
      ["tui.select.down", -1],
      ["tui.select.pageUp", page],
      ["tui.select.pageDown", -page],
    ];
    const key = { data, is, up: moves.find(([binding]) => is(binding))?.[1] ?? 0 };
    if (!is("tui.select.cancel")) {
      if (this.#screen) this.#screen.handleKey(key);
      else this.#handleListKey(key);
    } else if (this.#screen) this.#screen = undefined;
    else done();
    tui.requestRender();
  }

  get #height(): number {
    return Math.max(7, this.#options.tui.terminal.rows - PI_ROWS);
  }

  #list() {
    const { supervisor, agents } = this.#options;
    const runs = conversations(supervisor);
    const items = listItems(runs, this.#worktrees.entries, agents);
    const selected = items.findIndex(({ id }) => id === this.#selected);
    const at = Math.max(0, selected);
    // Until the user moves it, the cursor leaves an agent for the worktrees, which take a moment to be listed.
    if (items[at]?.run) this.#selected = items[at].id;
    return { runs, items, at };
  }

  #handleListKey({ data, up, is }: KeyPress): void {
    const { supervisor, tui, send, backgroundMover } = this.#options;
    const { items, at } = this.#list();
    const { run, entry, agent } = items[at] ?? {};
    this.#selected = items[Math.max(0, Math.min(at - up, items.length - 1))]?.id;
    this.#worktrees.handleKey(data, entry?.worktree);
    if (run && matchesKey(data, "x")) void supervisor.run(run.id)?.stopByUser();
    if (run && matchesKey(data, "b")) backgroundMover(run.id)?.();
    if (!is("tui.select.confirm")) return;
    if (run) this.#screen = runScreen(run, supervisor, tui, (text) => send(run.id, text));
    if (entry) this.#screen = this.#worktrees.diffScreen(entry.worktree, () => this.#showLists());
    if (agent) this.#screen = taskScreen(agent, tui, (task) => this.#start(agent, task));
  }

  async #start({ name }: Agent, task: string): Promise<void> {
    this.#selected = await this.#options.start(name, task);
    this.#showLists();
  }

  #showLists(): void {
    this.#screen = undefined;
    this.#options.tui.requestRender();
  }

  #drawLists(frame: Frame): string[] {
    const { runs, items, at } = this.#list();
    const notice = this.#worktrees.noticeLines(frame).slice(0, frame.height - 5);
    const { lines, hasMore } = drawLists(items, at, frame.height - 2 - notice.length, frame);
    const more = hasMore && frame.hint("tui.select.down", "more");
    const hints = [...this.#hintsFor(items[at], frame), frame.hint("tui.select.cancel", "close"), more];
    return [runsTitle(runs, frame), ...lines, ...notice, factLine(hints, frame)];
  }

  #hintsFor(item: Item | undefined, { hint }: Frame): string[] {
    if (item?.entry) return [hint("tui.select.confirm", "diff"), ...WORKTREE_HINTS];
    if (item?.agent) return [hint("tui.select.confirm", "start")];
    if (!item?.run) return [];
    const move = this.#options.backgroundMover(item.run.id) ? ["b background"] : [];
    return [hint("tui.select.confirm", "open"), "x stop", ...move];
  }
}
