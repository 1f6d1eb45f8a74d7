// The worktrees in /subagents: the keys that act on one, and its diff.

import type { ThemeColor } from "@earendil-works/pi-coding-agent";
import { matchesKey } from "@earendil-works/pi-tui";
import { messageOf } from "../errors.ts";
import type { Worktree } from "../git/worktree.ts";
import { plain } from "../text.ts";
import { paragraph, shortPath } from "./card.ts";
import { type Canvas, factLine, fitLine, heading } from "./row.ts";
import type { Screen } from "./screens.ts";

export interface WorktreeEntry {
  worktree: Worktree;
  inUse: boolean;
  shortStat: string;
}

export interface WorktreeActions {
  list(): Promise<WorktreeEntry[]>;
  diff(worktree: Worktree): Promise<string>;
  /** Resolves with what to tell the user. */
  dispose(action: (typeof KEYS)[number]["action"], worktree: Worktree): Promise<string>;
}

export const WORKTREE_HINTS = ["a apply", "d discard"];
const KEYS = [
  { key: "a", action: "apply", verb: "apply" },
  { key: "f", action: "force", verb: "give up any uncommitted changes in the way, and apply" },
  { key: "d", action: "discard", verb: "discard" },
] as const;
const DIFF_COLORS: Record<string, ThemeColor> = { "+": "toolDiffAdded", "-": "toolDiffRemoved", "@": "accent" };
const MAX_LINE_LENGTH = 1000;

export class WorktreePanel {
  entries: WorktreeEntry[] = [];
  readonly #actions: WorktreeActions;
  readonly #redraw: () => void;
  #notice: { text: string; color: "error" | "warning" | "muted" } | undefined;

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

  /** `leave` returns to the lists. */
  diffScreen(worktree: Worktree, leave: () => void): Screen {
    let [lines, top] = [[] as string[], 0];
    this.#attempt(async () => {
      lines = ((await this.#actions.diff(worktree)) || "No tracked file differs.").split("\n");
    });
    return {
      handleKey: ({ data, up }) => {
        top -= up;
        if (this.handleKey(data, worktree)) leave();
      },
      draw: (frame) => {
        const { theme, width, height, hint } = frame;
        const notice = this.noticeLines(frame);
        const length = Math.max(1, height - 2 - notice.length);
        top = Math.max(0, Math.min(top, lines.length - length));
        const shown = Array.from({ length }, (_, row) => plain(lines[top + row]?.slice(0, MAX_LINE_LENGTH) ?? ""));
        return [
          heading(worktree.branch, frame),
          ...shown.map((line) => fitLine(theme.fg(DIFF_COLORS[line.charAt(0)] ?? "text", line), width)),
          ...notice,
          factLine([...WORKTREE_HINTS, hint("tui.select.cancel", "back"), "↑↓ scroll"], frame),
        ];
      },
    };
  }

  /** Takes every key, so that any other one withdraws a question. Returns whether `worktree` is being acted on. */
  handleKey(data: string, worktree: Worktree | undefined): boolean {
    const { key, action, verb } = KEYS.find((each) => matchesKey(data, each.key)) ?? {};
    const question = `Press ${key} again to ${verb} ${worktree?.branch}.`;
    const isConfirmed = this.#notice?.text === question;
    this.#notice = undefined;
    if (!action || !worktree) return false;
    this.#notice = isConfirmed ? { text: "Working…", color: "muted" } : { text: question, color: "warning" };
    if (!isConfirmed) return false;
    this.#attempt(async () => {
      this.#notice = { text: await this.#actions.dispose(action, worktree), color: "muted" };
      this.refresh();
    });
    return true;
  }

  noticeLines(canvas: Canvas): string[] {
    return this.#notice ? paragraph(shortPath(this.#notice.text), this.#notice.color, canvas) : [];
  }

  #attempt(task: () => Promise<void>): void {
    const showError = (error: unknown) => {
      const { takenOut } = error as { takenOut?: string };
      const refusal = `Not applied: it takes out your uncommitted changes in ${takenOut}. Press f to apply it anyway.`;
      this.#notice = { text: takenOut ? refusal : messageOf(error), color: "error" };
    };
    void task().catch(showError).then(this.#redraw);
  }
}
