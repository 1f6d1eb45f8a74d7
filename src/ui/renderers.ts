// The blocks as Pi's components.
import { contentText } from "@earendil-works/pi-ai";
import type { EntryRenderer, MessageRenderer, Theme, ToolRenderers } from "@earendil-works/pi-coding-agent";
import type { Component } from "@earendil-works/pi-tui";
import { clip } from "../text.ts";
import { type Details, drawBlock, titleFor, titleLine } from "./block.ts";
import { paragraph, shortPath } from "./card.ts";
import { type Canvas, drawRows } from "./row.ts";

type Renderers = Required<ToolRenderers>;

/** Shown while the model writes the call, and above an error that came instead of a block. */
export const renderCall: Renderers["renderCall"] = (input, theme, { state, outputPad }) => {
  const { calls, units, chain, action } = (input ?? {}) as Record<string, unknown>;
  const given: Record<string, unknown>[] = [calls, units].find(Array.isArray)?.filter(Boolean).slice(0, 8) ?? [];
  const text = (value: unknown) => (typeof value === "string" ? value : "");
  const runs = given
    .filter(({ agent }) => text(agent))
    .flatMap(({ agent, items }) =>
      (Array.isArray(items) && items.length > 0 ? items : [undefined]).map((item) => ({ agent: text(agent), item })),
    );
  const title = units ? "flow" : titleFor(runs, chain === true) || `subagent ${text(action)}`;
  return drawing(theme, outputPad, (canvas) => {
    if (state.hasBlock) return [];
    const rows = given.map(({ name, id, agent, prompt }) => ({
      state: "queued" as const,
      name: text(name ?? id ?? agent),
      text: text(prompt),
    }));
    return [titleLine(title, canvas), ...(state.hasError ? [] : drawRows(rows, canvas))];
  });
};

export const renderResult: Renderers["renderResult"] = (result, { expanded }, theme, { state, outputPad, keyText }) => {
  const details = result.details as Details | undefined;
  state.hasBlock = details?.runs !== undefined;
  state.hasError = !state.hasBlock;
  const view = { expanded, expandHint: `${keyText("app.tools.expand")} to expand` };
  return drawing(theme, outputPad, (canvas) =>
    details?.runs
      ? drawBlock(details, canvas, view)
      : paragraph(clip(contentText(result.content, "\n"), expanded ? Number.POSITIVE_INFINITY : 600), "error", canvas),
  );
};

export const renderEntry: EntryRenderer = ({ data }, { expanded, keyText }, theme) => {
  const details = data as Details | undefined;
  const view = { expanded, expandHint: `${keyText("app.tools.expand")} to expand` };
  return details?.drawn ? drawing(theme, 1, (canvas) => drawBlock(details, canvas, view)) : undefined;
};

/** Of the messages to the main model, only the notice of a flow that was cut short is shown. */
export const renderMessage: MessageRenderer = ({ content }, _options, theme) =>
  drawing(theme, 0, (canvas) => paragraph(shortPath(contentText(content, "\n")), "warning", canvas));

/** Pi makes a new component for each change, and renders all of a session's on every frame. So one draws once. */
function drawing(theme: Theme, pad: number, draw: (canvas: Canvas) => string[]): Component {
  let drawn: { width: number; lines: string[] } | undefined;
  return {
    invalidate() {
      drawn = undefined;
    },
    render(width) {
      const margin = width > pad * 2 + 10 ? pad : 0;
      if (drawn?.width !== width) {
        const lines = draw({ theme, width: width - margin * 2, now: Date.now() });
        drawn = { width, lines: lines.map((line) => " ".repeat(margin) + line) };
      }
      return drawn.lines;
    },
  };
}
