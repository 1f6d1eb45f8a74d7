import { statSync } from "node:fs";
import { type AssistantMessage, contentText, type ToolCall, type ToolResultMessage } from "@earendil-works/pi-ai";
import * as pi from "@earendil-works/pi-coding-agent";
import { type Component, Markdown, Spacer, type TUI } from "@earendil-works/pi-tui";
import { readBytes } from "../files.ts";
import { plain } from "../text.ts";
import { fitLine } from "./row.ts";

const BUILT_IN: Record<string, ((cwd: string) => unknown) | undefined> = {
  bash: pi.createBashToolDefinition,
  edit: pi.createEditToolDefinition,
  find: pi.createFindToolDefinition,
  grep: pi.createGrepToolDefinition,
  ls: pi.createLsToolDefinition,
  read: pi.createReadToolDefinition,
  write: pi.createWriteToolDefinition,
};

const MAX_TEXT = 100_000;

interface Item {
  make(): Component;
  lines?: readonly string[];
}

/** A child's whole conversation, read from its session file as it grows. Only what is on screen is drawn. */
export class Transcript {
  readonly #file: string;
  readonly #cwd: string;
  readonly #tui: TUI;
  readonly #items: Item[] = [];
  readonly #open = new Map<string, { item: Item; call: ToolCall }>();
  #read = 0;
  #width = 0;
  #expanded = false;
  /** While scrolled back: lines up from the end of the first `items` items. New output does not move it. */
  #place: { items: number; up: number } | undefined;

  constructor(file: string, cwd: string, tui: TUI) {
    this.#file = file;
    this.#cwd = cwd;
    this.#tui = tui;
  }

  get isFollowing(): boolean {
    return this.#place === undefined;
  }

  scroll(linesUp: number): void {
    const { items, up } = this.#place ?? { items: this.#items.length, up: 0 };
    this.#place = up + linesUp > 0 ? { items, up: up + linesUp } : undefined;
  }

  toggleExpanded(): void {
    this.#expanded = !this.#expanded;
    this.invalidate();
  }

  invalidate(): void {
    for (const item of this.#items) item.lines = undefined;
  }

  /** At most `height` lines. `draft` is the text being written, which the file does not have yet. */
  render(width: number, height: number, draft = ""): string[] {
    this.#catchUp();
    if (width !== this.#width) this.invalidate();
    this.#width = width;
    const { items, up } = this.#place ?? { items: this.#items.length, up: 0 };
    const writing =
      draft && !this.#place ? new Markdown(plain(draft.slice(-4000)), 1, 1, pi.getMarkdownTheme()) : undefined;
    const blocks = [writing ? this.#draw(writing) : []];
    let total = blocks[0]?.length ?? 0;
    for (let index = items - 1; index >= 0 && total < height + up; index--) {
      const item = this.#items[index] as Item;
      item.lines ??= this.#draw(item.make());
      blocks.push(item.lines);
      total += item.lines.length;
    }
    const back = Math.min(up, Math.max(0, total - height));
    this.#place = back > 0 ? { items, up: back } : undefined;
    const lines = blocks.reverse().flat();
    return lines.slice(Math.max(0, total - back - height), total - back);
  }

  #draw(component: Component): readonly string[] {
    // Pi marks its own messages for the terminal's jump-to-prompt, which these must not join.
    const unmarked = (line: string) =>
      ["A", "B", "C"].reduce((text, mark) => text.replaceAll(`\x1b]133;${mark}\x07`, ""), line);
    return component.render(Math.max(8, this.#width)).map((line) => fitLine(unmarked(line), this.#width));
  }

  #catchUp(): void {
    const size = statSync(this.#file, { throwIfNoEntry: false })?.size ?? 0;
    if (size <= this.#read) return;
    const bytes = readBytes(this.#file, this.#read, size);
    const whole = bytes.lastIndexOf("\n") + 1;
    this.#read += whole;
    for (const entry of pi.parseSessionEntries(bytes.toString("utf8", 0, whole))) this.#add(entry);
  }

  #add(entry: pi.FileEntry): void {
    if (entry.type === "custom_message") this.#addText(contentText(entry.content, "\n"));
    if (entry.type !== "message") return;
    const { message } = entry;
    if (message.role === "user") this.#addText(contentText(message.content, "\n"));
    else if (message.role === "assistant") this.#addAssistant(message);
    else if (message.role === "toolResult") {
      const open = this.#open.get(message.toolCallId);
      if (open) Object.assign(open.item, { make: () => this.#tool(open.call, message), lines: undefined });
      this.#open.delete(message.toolCallId);
    }
  }

  #addText(text: string): void {
    this.#items.push({ make: () => new Spacer(1) }, { make: () => new pi.UserMessageComponent(defused(text)) });
  }

  #addAssistant(message: AssistantMessage): void {
    this.#items.push({ make: () => new pi.AssistantMessageComponent(defused(message), !this.#expanded) });
    for (const call of message.content) {
      if (call.type !== "toolCall") continue;
      const item = { make: () => this.#tool(call) };
      this.#items.push(item);
      this.#open.set(call.id, { item, call });
    }
  }

  #tool(call: ToolCall, result?: ToolResultMessage): Component {
    const { name, id, arguments: args } = defused(call);
    const renderers = (BUILT_IN[name]?.(this.#cwd) ?? {}) as pi.ToolRenderers;
    const options = { showImages: false };
    const component = new pi.ToolExecutionComponent(name, id, args, options, renderers, this.#tui, this.#cwd);
    if (result) component.updateResult(defused(result));
    component.setExpanded(this.#expanded);
    return component;
  }
}

/** A copy in which every string is plain text of a drawable size. */
function defused<T>(value: T): T {
  if (typeof value === "string") return plain(value.length > MAX_TEXT ? `${value.slice(0, MAX_TEXT)}…` : value) as T;
  if (Array.isArray(value)) return value.map(defused) as T;
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [plain(key), defused(each)])) as T;
}
