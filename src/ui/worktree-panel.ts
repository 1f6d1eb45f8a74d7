// The worktrees in /subagents: their rows, the keys that act on one, and its diff.
import { matchesKey } from "@earendil-works/pi-tui";
import { messageOf } from "../errors.ts";
import type { Worktree } from "../git/worktree.ts";
import { plain } from "../text.ts";
import { paragraph, shortPath } from "./card.ts";
import { type Canvas, drawRows, fitLine } from "./row.ts";

export interface WorktreeEntry {
  worktree: Worktree;
  inUse: boolean;
  shortStat: string;
}

export interface WorktreeActions {
  list(): Promise<WorktreeEntry[]>;
  diff(worktree: Worktree): Promise<string>;
  /** Resolves with what to tell the user. */
  dispose(action: "apply" | "discard", worktree: Worktree): Promise<string>;
}

const KEYS = [
  { key: "a", action: "apply" },
  { key: "d", action: "discard" },
] as const;
const DIFF_COLORS = { "+": "toolDiffAdded", "-": "toolDiffRemoved", "@": "accent" } as const;
const MAX_LINE_LENGTH = 1000;

export class WorktreePanel {
  entries: WorktreeEntry[] = [];
  /** The diff that is on screen. */
  diff: { worktree: Worktree; lines: string[]; top: number } | undefined;
  readonly #actions: WorktreeActions;
  readonly #redraw: () => void;
  #notice: { text: string; color: "error" | "warning" | "muted" } | undefined;
  /** The key that has been pressed once. A second press confirms it. */
  #pressed: string | undefined;

  constructor(actions: WorktreeActions, redraw: () => void) {
    this.#actions = actions;
    this.#redraw = redraw;
    this.refresh();
  }

  refresh(): void {
    this.#attempt(async () => {
      this.entries = await this.#actions.list();
    });
  }

  showDiff(worktree: Worktree): void {
    this.#attempt(async () => {
      const patch = (await this.#actions.diff(worktree)) || "No tracked file differs.";
      this.diff = { worktree, lines: patch.split("\n"), top: 0 };
    });
  }

  /** Takes every key, so that any other one withdraws a question. `worktree` is the one under the cursor. */
  handleInput(data: string, worktree: Worktree | undefined): void {
    const { key, action } = KEYS.find((each) => matchesKey(data, each.key)) ?? {};
    const isConfirmed = key === this.#pressed;
    this.#pressed = this.#notice = undefined;
    if (!action || !worktree) return;
    if (!isConfirmed) {
      this.#pressed = key;
      this.#notice = { text: `Press ${key} again to ${action} ${worktree.branch}.`, color: "warning" };
      return;
    }
    this.diff = undefined;
    this.#notice = { text: "Working…", color: "muted" };
    this.#attempt(async () => {
      this.#notice = { text: await this.#actions.dispose(action, worktree), color: "muted" };
      this.refresh();
    });
  }

  noticeLines(canvas: Canvas): string[] {
    return this.#notice ? paragraph(shortPath(this.#notice.text), this.#notice.color, canvas) : [];
  }

  /** Exactly `height` lines of the open diff. */
  diffLines({ theme, width }: Canvas, height: number): string[] {
    const { diff } = this;
    if (!diff) return [];
    diff.top = Math.max(0, Math.min(diff.top, diff.lines.length - height));
    return Array.from({ length: height }, (_, row) => {
      const line = plain(diff.lines[diff.top + row]?.slice(0, MAX_LINE_LENGTH) ?? "");
      return fitLine(theme.fg(DIFF_COLORS[line[0] as keyof typeof DIFF_COLORS] ?? "text", line), width);
    });
  }

  #attempt(task: () => Promise<void>): void {
    const showError = (error: unknown) => {
      this.#notice = { text: messageOf(error), color: "error" };
    };
    void task().catch(showError).then(this.#redraw);
  }
}

export function worktreeRows(entries: WorktreeEntry[], canvas: Canvas, selected?: string): string[] {
  const rows = entries.map(({ worktree: { path, branch }, inUse, shortStat }) => ({
    state: inUse ? ("working" as const) : ("queued" as const),
    cursor: path === selected ? "› " : "  ",
    name: branch.replace("subagent/", ""),
    text: inUse ? "In use" : shortStat || "No committed changes",
  }));
  return drawRows(rows, canvas);
}
