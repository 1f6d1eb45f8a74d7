import { appendFileSync } from "node:fs";
import { initTheme } from "@earendil-works/pi-coding-agent";
import { stripTerminalSequences, visibleWidth } from "@earendil-works/pi-tui";
import * as fc from "fast-check";
import { afterEach, describe, expect, vi } from "vitest";
import { whileBusy } from "../../src/supervisor/activity.ts";
import { drawBlock } from "../../src/ui/block.ts";
import { Browser } from "../../src/ui/browser.ts";
import { renderCall, renderResult } from "../../src/ui/renderers.ts";
import { Transcript } from "../../src/ui/transcript.ts";
import { drawWidget } from "../../src/ui/widget.ts";
import { snapshot, stepEntries } from "../support/snapshots.ts";
import { SEEDED, test } from "../support/test.ts";

initTheme("dark");
const NOW = 200_200;
const theme = { fg: (_, text) => `\x1b[31m${text}\x1b[39m`, bold: (text) => `\x1b[1m${text}\x1b[22m` };
const tui = { requestRender() {}, terminal: { rows: 30 } };
const text = (lines) => `\n${lines.map((line) => stripTerminalSequences(line).trimEnd()).join("\n")}\n`;
const block = (details, width = 72, expanded = false) =>
  text(drawBlock(details, { theme, width, now: NOW }, { expanded, expandHint: "ctrl+o to expand" }));

const step = (state, words, note) => ({ id: words, state, text: words, note, at: NOW - 8000 });
const run = (name, fields) => snapshot({ name, agent: "review", startedAt: NOW - 32_000, cost: 0.014, ...fields });
const steps = [
  step("done", "read src/auth/login.ts"),
  step("failed", "read src/auth/nope.ts", "no such file"),
  step("running", "$ npm test"),
];
const EIGHT = [
  run("security", {
    outcome: "completed",
    output: "# Review\n\n**No issues** found.",
    endedAt: NOW - 18_000,
    turns: 3,
    tools: 2,
    model: "a/sonnet",
    thinking: "low",
    tokensIn: 21_000,
    tokensOut: 2100,
  }),
  run("tests", { outcome: "failed", cause: "Context length exceeded (400)", endedAt: NOW - 29_000 }),
  run("errors", { steps }),
  run("docs", { asking: "rm -rf ./build" }),
  run("concurrency", { retry: { reason: "Rate limited", attempt: 2, of: 3, at: NOW + 4000 } }),
  run("naming", { status: "queued", startedAt: undefined, cost: 0 }),
  run("speed", { outcome: "stopped", cause: "Interrupted by the user.", endedAt: NOW }),
  run("style", { outcome: "timeout", cause: "Timed out after 30 s ($ make).", endedAt: NOW }),
];

describe("each state", () => {
  const finished = run("impl", {
    outcome: "completed",
    endedAt: NOW + 76_000,
    output: "Split `verify()` in two.\n\n- parse\n- check\n- and tests pass",
    steps: [
      step("done", "edit src/token.ts", "+12 −3"),
      step("failed", "$ rm -rf ./build", "Blocked by user"),
      step("message", "you: skip the slow tests"),
    ],
    ...{
      tools: 16,
      failedTools: 1,
      turns: 9,
      model: "a/sonnet",
      thinking: "medium",
      tokensIn: 21_000,
      tokensOut: 2100,
    },
    session: { id: "subagent.3f9c", cwd: "/app", created: false },
    worktree: { path: "/app/.pi/worktrees/w", branch: "subagent/w", summary: "1 file changed" },
  });

  test("one child", () => {
    expect(block({ runs: [run("Find where…", { steps })] })).toMatchSnapshot("live");
    expect(block({ runs: [EIGHT[3]] })).toMatchSnapshot("asking");
    expect(block({ runs: [EIGHT[1]] })).toMatchSnapshot("failed");
    expect(block({ runs: [finished] })).toMatchSnapshot("finished");
    expect(block({ runs: [finished] }, 72, true)).toMatchSnapshot("expanded");
  });

  test("eight take ten rows, and a narrow row gives up the rest before its cause", () => {
    expect(block({ runs: EIGHT }).trim().split("\n")).toHaveLength(10);
    for (const width of [44, 90, 150]) expect(block({ runs: EIGHT }, width)).toMatchSnapshot(`${width} columns`);
  });

  test("a chain, a flow and the widget", () => {
    expect(block({ chain: true, runs: [EIGHT[0], EIGHT[1], snapshot({ outcome: "skipped" })] })).toMatchSnapshot(
      "chain",
    );
    const units = [
      { name: "parser", stage: "merged", runs: [EIGHT[0]] },
      { name: "cli", stage: "blocked", evidence: "Validation failed: npm test\n2 failed", runs: [] },
      { name: "docs", stage: "implementing", runs: [EIGHT[2]] },
      { name: "lint", stage: "stopped", kept: finished.worktree, runs: [] },
    ];
    expect(block({ runs: [], branch: "main", units })).toMatchSnapshot("flow");
    expect(text(drawWidget(EIGHT, { theme, width: 72, now: NOW }))).toMatchSnapshot("widget");
  });
});

test("a block of 200 items has 12 lines, with failures beside the runs at work", () => {
  const outcomeOf = (n) => [...Array(50).fill("completed"), ...Array(20).fill("failed")][n];
  const items = Array.from({ length: 200 }, (_, n) =>
    run(`item-${n}`, {
      call: { item: `${n}`, prompt: "Audit…" },
      outcome: outcomeOf(n),
      cause: "No.",
      ...(n > 85 && { status: "queued" }),
    }),
  );
  const details = { runs: [...items, run("sum", { status: "queued" })], chain: true };
  const lines = block(details, 100).trim().split("\n");
  expect([lines[0], lines.at(-1)]).toEqual([
    "review × 200 → review",
    "50 done · 20 failed · 16 working · 115 queued · $2.81 · 191 more in /subagents",
  ]);
  expect(lines.slice(1, -1).map((line) => Number(/item-(\d+)/.exec(line)[1]))).toEqual([
    50, 51, 52, 53, 54, 70, 71, 72, 73, 74,
  ]);
  expect(block(details, 100, true).match(/The whole task is in \/subagents/g)).toHaveLength(10);
});

test("no line is wider than the terminal or carries a child's escape sequence", async ({ box }) => {
  const units = [
    "word ",
    "日本語",
    "👨‍👩‍👧",
    "⚠️",
    "e\u0301",
    "\t",
    "\n",
    "\r",
    "\x1b[2J",
    "\x1b[45m",
    "\x1b]0;title\x07",
    "\x1b",
    "\x9b",
    "# ",
    "| a | b |\n|-|-|\n",
    "```",
  ];
  const hostile = fc.string({ unit: fc.constantFrom(...units), maxLength: 40, size: "max" });
  const base = fc.constantFrom(...EIGHT);
  let files = 0;
  const fill = ([each, a, b]) => {
    const file = box.write(
      `${files++}.jsonl`,
      stepEntries(a, b) + JSON.stringify({ type: "message", message: { role: "user", content: a } }).concat("\n"),
    );
    return {
      ...each,
      ...{
        id: a,
        agent: a,
        name: b,
        output: a,
        model: b,
        thinking: a,
        notes: [b],
        unread: [a],
        call: { prompt: b },
        tools: 2,
      },
      ...{ cause: each.cause && b, asking: each.asking && a, retry: each.retry && { ...each.retry, reason: b } },
      steps: [step("failed", a, b), step("message", b), step("running", a)],
      session: { id: a, cwd: b, file, created: true, context: a },
      worktree: { path: a, branch: b, summary: a, apply: b },
    };
  };
  const runs = fc.array(fc.tuple(base, hostile, hostile), { minLength: 1, maxLength: 7 });
  let width = 0;
  await fc.assert(
    fc.property(runs, hostile, fc.boolean(), (drawn, words, expanded) => {
      width = (width % 200) + 1;
      const all = drawn.map(fill);
      const context = { state: {}, outputPad: 1, keyText: () => "ctrl+o" };
      const flow = {
        runs: [],
        branch: words,
        units: [{ name: words, stage: "failed", evidence: words, kept: all[0].worktree, runs: all.slice(0, 1) }],
      };
      const supervisor = { active: () => all, finished: () => [], snapshot: () => all[0], subscribe: () => () => {} };
      const agents = {
        diagnostics: [words],
        catalog: {
          ignoredKeys: [words],
          entries: [
            {
              source: "user",
              agent: { name: words, description: words, file: words, model: [words], tools: [words], excludeTools: [] },
            },
          ],
        },
      };
      const keys = { matches: (data, binding) => data === binding, getKeys: () => ["enter"] };
      const browser = new Browser({
        tui,
        theme,
        keys,
        supervisor,
        agents,
        worktrees: { list: async () => [] },
        backgroundMover() {},
      });
      const lines = [
        ...renderCall({ calls: [{ agent: words, name: words, prompt: words }] }, theme, context).render(width),
        ...[{ runs: all }, { runs: all, chain: true }, { runs: all, brief: words }, flow, undefined].flatMap(
          (details) =>
            renderResult({ content: [{ type: "text", text: words }], details }, { expanded }, theme, context).render(
              width,
            ),
        ),
        ...drawWidget(all, { theme, width, now: NOW }),
        ...browser.render(width),
      ];
      browser.handleInput("tui.select.confirm");
      for (const line of [...lines, ...browser.render(width)]) {
        expect(visibleWidth(line)).toBeLessThanOrEqual(width);
        expect(stripTerminalSequences(line)).not.toMatch(/\p{Cc}/u);
        for (const sequence of ["\x1b[2J", "\x1b[45m", "\x1b]0;"]) expect(line).not.toContain(sequence);
      }
    }),
    { ...SEEDED, numRuns: 400 },
  );
});

test("a transcript follows the tail, and stays put while scrolled back", ({ box }) => {
  const file = box.write(
    "session.jsonl",
    Array.from({ length: 50 }, (_, n) => stepEntries(`step-${n}`, "out")).join(""),
  );
  const transcript = new Transcript(file, box.cwd, tui);
  const shown = () => text(transcript.render(60, 12));
  expect(shown()).toContain("$ step-49");
  transcript.scroll(100_000);
  const top = shown();
  expect(top).toContain("$ step-0");
  const next = stepEntries("step-50", "out");
  appendFileSync(file, next.slice(0, 30));
  expect(shown()).toBe(top);
  appendFileSync(file, next.slice(30));
  expect(shown()).toBe(top);
  transcript.scroll(-100_000);
  expect(shown()).toContain("$ step-50");
});

afterEach(() => vi.useRealTimers());
test("no timer runs while nothing does", () => {
  vi.useFakeTimers();
  const listeners = [];
  const supervisor = { isBusy: false, subscribe: (listener) => listeners.push(listener) };
  whileBusy(supervisor, 100, () => {});
  const timers = [true, true, false].map((isBusy) => {
    supervisor.isBusy = isBusy;
    listeners[0]();
    return vi.getTimerCount();
  });
  expect(timers).toEqual([1, 1, 0]);
});
