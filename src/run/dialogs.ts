import type { Child, Dialog } from "../child/child.ts";
import { ignoreError } from "../log.ts";
import { oneLine } from "../text.ts";

/** A choice, a text, a yes or no, or undefined for "cancelled". */
export type DialogAnswer = string | boolean | undefined;

/** Shows a dialog to the user until it is answered or `signal` aborts. */
export type Ask = (dialog: Dialog, signal: AbortSignal) => Promise<DialogAnswer>;

/** One child's open dialogs. */
export class Dialogs {
  readonly #open = new Map<Dialog, AbortController>();
  readonly #child: Child;
  readonly #ask: Ask;
  readonly #onChange: (question: string | undefined) => void;

  constructor(child: Child, ask: Ask, onChange: (question: string | undefined) => void) {
    this.#child = child;
    this.#ask = ask;
    this.#onChange = onChange;
  }

  open(dialog: Dialog): void {
    const withdrawn = new AbortController();
    this.#open.set(dialog, withdrawn);
    this.#changed();
    const answer = this.#ask(dialog, withdrawn.signal).catch(ignoreError("showing a child's dialog"));
    void answer.then((value) => this.#close(dialog, value));
  }

  /** Cancels all dialogs, or those before the latest one titled `next`. A child cannot abort while one is open. */
  cancel(next?: string): void {
    const open = [...this.#open.keys()];
    const end = next === undefined ? open.length : open.findLastIndex(({ title }) => title === next);
    for (const dialog of open.slice(0, Math.max(0, end))) this.#close(dialog, undefined);
  }

  #close(dialog: Dialog, answer: DialogAnswer): void {
    const withdrawn = this.#open.get(dialog);
    if (!withdrawn) return;
    this.#open.delete(dialog);
    withdrawn.abort();
    const given = typeof answer === "boolean" ? { confirmed: answer } : { value: String(answer) };
    const reply = answer === undefined ? ({ cancelled: true } as const) : given;
    this.#child.send({ type: "extension_ui_response", id: dialog.id, ...reply });
    this.#changed();
  }

  #changed(): void {
    const [first] = this.#open.keys();
    const question = first && `${first.title} ${"message" in first ? first.message : ""}`;
    this.#onChange(question && (oneLine(question, 120) || "a question"));
  }
}
