// The screens that `enter` opens from the lists of /subagents.

import { Input, type Keybinding, matchesKey, type TUI } from "@earendil-works/pi-tui";
import type { Agent } from "../agents/agent.ts";
import { messageOf } from "../errors.ts";
import type { Snapshot } from "../run/snapshot.ts";
import type { Supervisor } from "../supervisor/supervisor.ts";
import { oneLine } from "../text.ts";
import { causeLines, header, paragraph, shortPath } from "./card.ts";
import { type Canvas, factLine, fitLine, heading, stateOf, statusOf, textLine } from "./row.ts";
import { Transcript } from "./transcript.ts";

export interface Frame extends Canvas {
  height: number;
  focused: boolean;
  /** The key of a binding, and what it does here. */
  hint(binding: Keybinding, action: string): string;
}

export interface KeyPress {
  data: string;
  /** How many lines it scrolls up. Down is negative. */
  up: number;
  is(binding: Keybinding): boolean;
}

export interface Screen {
  draw(frame: Frame): string[];
  handleKey(key: KeyPress): void;
  invalidate?(): void;
}

type Submit = (text: string) => Promise<unknown>;

/** One run's transcript, with a line on which to steer or continue it. */
export function runScreen(first: Snapshot, supervisor: Supervisor, tui: TUI, send: Submit): Screen {
  const prompt = new Prompt(tui, send);
  let transcript: Transcript | undefined;
  return {
    invalidate: () => transcript?.invalidate(),
    handleKey({ data, up, is }) {
      if (matchesKey(data, "ctrl+x")) void supervisor.run(first.id)?.stopByUser();
      else if (is("app.tools.expand")) transcript?.toggleExpanded();
      else if (up !== 0) transcript?.scroll(up);
      else prompt.input.handleInput(data);
    },
    draw(frame) {
      const { width, now, height, hint } = frame;
      const run = supervisor.snapshot(first.id) ?? first;
      if (run.session) transcript ??= new Transcript(run.session.file, run.session.cwd, tui);
      const isOver = run.status === "idle";
      const waiting = run.unread.length > 0 ? ` · not read yet: ${run.unread.join(" | ")}` : "";
      const state = `${stateOf(run) === "done" ? "Done" : statusOf(run, now)}${waiting}`;
      const status = run.cause ? causeLines(run, frame).slice(0, height - 5) : [textLine(state, "muted", frame)];
      const footer = [...status, ...prompt.draw(frame)];
      const room = Math.max(0, height - 2 - footer.length);
      const body = transcript?.render(width, room, run.phase === "writing" ? run.output : "") ?? [];
      const hints = [
        hint("tui.input.submit", isOver ? "continue" : "steer"),
        hint("tui.select.cancel", "back"),
        !isOver && "ctrl+x stop",
        transcript?.isFollowing === false ? "scrolled back" : "↑↓ scroll",
        hint("app.tools.expand", "expand"),
      ];
      const gap = Array<string>(room - body.length).fill("");
      return [...header(run, frame), ...body, ...gap, ...footer, factLine(hints, frame)];
    },
  };
}

/** Asks for the task with which to start an agent. */
export function taskScreen({ name, description, file }: Agent, tui: TUI, start: Submit): Screen {
  const prompt = new Prompt(tui, start);
  return {
    handleKey: ({ data }) => prompt.input.handleInput(data),
    draw: (frame) => [
      heading(`A task for ${name}`, frame),
      ...paragraph(`${shortPath(file)}\n${description}`, "muted", frame).slice(0, frame.height - 4),
      ...prompt.draw(frame),
      factLine([frame.hint("tui.input.submit", "start"), frame.hint("tui.select.cancel", "back")], frame),
    ],
  };
}

/** A line of input. Text that is refused comes back, below the reason. */
class Prompt {
  readonly input = new Input({ prompt: "› " });
  #problem: string | undefined;

  constructor(tui: TUI, submit: Submit) {
    this.input.onSubmit = (text) => {
      if (!text.trim()) return;
      this.input.setValue("");
      this.#problem = undefined;
      submit(text).catch((error) => {
        this.input.setValue(text);
        this.#problem = messageOf(error);
        tui.requestRender();
      });
    };
  }

  draw({ theme, width, focused }: Frame): string[] {
    this.input.focused = focused;
    const problem = this.#problem ? [theme.fg("error", oneLine(this.#problem, 400))] : [];
    return [...problem, ...this.input.render(Math.max(4, width))].map((line) => fitLine(line, width));
  }
}
