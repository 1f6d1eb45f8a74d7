// Properties of the parsers and reducers.
import { execFileSync } from "node:child_process";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { CUT_MARKER, RecordReader } from "../src/child/records.ts";
import { advance } from "../src/run/progress.ts";
import { Delivery } from "../src/session/delivery.ts";
import { reportRuns } from "../src/session/report.ts";
import { shellWord } from "../src/shell.ts";
import { Pool } from "../src/supervisor/pool.ts";
import { plain } from "../src/text.ts";
import { snapshot } from "./support/snapshots.ts";
import { SEEDED } from "./support/test.ts";

const anyText = fc.string({ unit: fc.constantFrom(...'a"\\\n\t\0é日😀\u2028{'), maxLength: 150, size: "max" });

test("records come out whole or cut between characters, however the bytes are split", async () => {
  const record = fc.record(
    { type: fc.constant("note"), text: anyText, after: fc.boolean() },
    { noNullPrototype: true },
  );
  await fc.assert(
    fc.property(fc.array(record), fc.integer({ min: 1, max: 300 }), (records, size) => {
      const bytes = Buffer.from(records.map((each) => `${JSON.stringify(each)}\nnoise {\n`).join(""));
      const read = [];
      const reader = new RecordReader((each) => read.push(each), 100);
      for (let at = 0; at < bytes.length; at += size) reader.push(bytes.subarray(at, at + size));
      expect(read.map(({ after }) => after)).toEqual(records.map(({ after }) => after));
      for (const [index, { text }] of records.entries()) {
        const got = read[index].text;
        if (Buffer.byteLength(JSON.stringify(text)) <= 102) expect(got).toBe(text);
        const kept = got.replace(CUT_MARKER, "");
        expect(got === text || (text.startsWith(kept) && got.endsWith(CUT_MARKER))).toBe(true);
        expect(Buffer.byteLength(kept)).toBeLessThanOrEqual(103);
      }
    }),
    SEEDED,
  );
});

test("a run's state stays bounded, and counts every tool and every cent once", async () => {
  const usage = { input: 1, output: 1, cacheRead: 0, cacheWrite: 0, cost: { total: 1 } };
  const long = anyText.map((text) => text.repeat(50));
  const id = fc.nat(20).map(String);
  const event = fc.oneof(
    fc
      .tuple(id, long)
      .map(([toolCallId, path]) => ({ type: "tool_execution_start", toolCallId, toolName: "write", args: { path } })),
    fc.tuple(id, long, fc.boolean()).map(([toolCallId, content, isError]) => ({
      type: "tool_execution_end",
      toolCallId,
      toolName: "write",
      isError,
      result: { content },
    })),
    anyText.map((text) => ({
      type: "message_end",
      message: { role: "assistant", content: [{ type: "text", text }], stopReason: "stop", usage },
    })),
    fc.constant({ type: "entry_appended", entry: { type: "usage", usage } }),
    fc.constant({ type: "message_end", message: { role: "toolResult", usage } }),
  );
  await fc.assert(
    fc.property(fc.array(event, { maxLength: 200, size: "max" }), (events) => {
      const state = events.reduce((before, each) => advance(Object.freeze(before), each, 0), snapshot());
      const answers = events
        .filter(({ message }) => message?.role === "assistant")
        .map(({ message }) => message.content[0].text);
      expect(state.tools).toBe(events.filter(({ type }) => type === "tool_execution_start").length);
      expect(state.cost).toBe(answers.length + events.filter(({ entry }) => entry).length);
      expect(state.output).toBe(answers.findLast((text) => text.trim()) ?? "");
      expect(JSON.stringify(state).length).toBeLessThan(50_000);
    }),
    { ...SEEDED, numRuns: 40 },
  );
});

test("a report keeps to 50 KB and 2,000 lines, with every status line and every way to continue", async () => {
  const long = fc.tuple(anyText, fc.nat(1500)).map(([text, times]) => text.repeat(times));
  const run = fc.record({
    output: long,
    cause: long,
    outcome: fc.constantFrom("completed", "timeout"),
    session: fc.constant({}),
  });
  await fc.assert(
    fc.property(fc.array(run, { minLength: 1, maxLength: 8 }), (runs) => {
      const text = reportRuns(
        runs.map((each) => snapshot(each)),
        { save: () => "/full.md" },
        true,
      );
      expect(Buffer.byteLength(text)).toBeLessThanOrEqual(50 * 1024);
      expect(text.split("\n").length).toBeLessThanOrEqual(2000);
      expect(text.isWellFormed()).toBe(true);
      expect(text.match(/^\[\d: explore\] \w+:$/gm)).toHaveLength(runs.length);
      expect(text.match(/^Continue with .*\}$/gm) ?? []).toHaveLength(
        runs.filter(({ outcome }) => outcome === "timeout").length,
      );
    }),
    { ...SEEDED, numRuns: 60 },
  );
});

test("the pool admits in order, and never more than its size", async () => {
  await fc.assert(
    fc.property(
      fc.integer({ min: 1, max: 4 }),
      fc.array(fc.option(fc.nat(), { freq: 2 }), { maxLength: 60 }),
      async (size, steps) => {
        const pool = new Pool(() => size);
        const line = [];
        for (const leaving of steps) {
          if (leaving === null) {
            const holder = pool.enter();
            void holder.admitted.then(() => Object.assign(holder, { isIn: true }));
            line.push(holder);
          } else line.splice(leaving % line.length, 1)[0]?.free();
          await Promise.resolve();
          expect(line.map(({ isIn }) => isIn === true)).toEqual(line.map((_, index) => index < size));
        }
      },
    ),
    SEEDED,
  );
});

test("each background result reaches the model exactly once, in any order of events", async () => {
  const action = fc.constantFrom(
    "start",
    "finish",
    "observe",
    "message",
    "stop",
    "turn",
    "settle",
    "escape",
    "prompt",
    "tick",
  );
  await fc.assert(
    fc.property(fc.array(fc.tuple(action, fc.nat()), { maxLength: 80, size: "max" }), async (steps) => {
      // Pi as Delivery sees it: idle or not, with hooks, and a conversation to append to.
      const [hooks, listeners, runs, got] = [{}, [], [], []];
      let idle = true;
      const ctx = { hasUI: true, isIdle: () => idle };
      const sendMessage = ({ content }, { triggerTurn }) => {
        expect(triggerTurn && (!idle || host.closing)).toBe(false);
        idle &&= !triggerTurn;
        got.push(Number(/result (\d+)/.exec(content)[1]));
      };
      const pi = { on: (name, hook) => Object.assign(hooks, { [name]: hook }), getActiveTools: () => [], sendMessage };
      const host = {
        pi,
        ctx,
        closing: false,
        onClose: [],
        link: { guards: { depth: 0 } },
        supervisor: { subscribe: (listener) => listeners.push(listener) },
      };
      const delivery = new Delivery(host);

      const start = (id) => {
        runs.push({ snapshot: snapshot({ id, status: "running", output: `result ${runs.length}` }) });
        delivery.expect([runs.at(-1)]);
      };
      const end = (run, outcome) => {
        if (run.snapshot.status === "idle") return;
        run.snapshot = { ...run.snapshot, status: "idle", outcome };
        for (const listener of listeners) listener();
      };
      const observe = (run) => {
        if (delivery.mailbox.withdraw(run.snapshot).length > 0) got.push(runs.indexOf(run));
      };

      for (const [name, pick] of steps) {
        const run = runs[pick % runs.length];
        if (name === "tick") await Promise.resolve();
        else if (name === "finish" && run) end(run, "completed");
        else if (name === "prompt") idle = false;
        else if (idle) continue;
        else if (name === "start") start(`r${runs.length}`);
        else if (name === "turn") await hooks.turn_end?.({ outcome: "completed", toolResults: [] }, ctx);
        else if (name === "settle" || name === "escape") {
          idle = true;
          hooks.agent_settled?.({ aborted: name === "escape" });
        } else if (name === "message" && run?.snapshot.status === "idle") start(run.snapshot.id);
        else if (run && name !== "message") {
          if (name === "stop") end(run, "stopped");
          observe(run);
        }
      }
      await Promise.resolve();
      if (idle) expect(delivery.mailbox.hasReady).toBe(false);
      host.closing = true;
      for (const run of runs) end(run, "stopped");
      await Promise.resolve();
      for (const step of host.onClose) step();
      expect(got.toSorted((a, b) => a - b)).toEqual(runs.map((_, index) => index));
    }),
    { ...SEEDED, numRuns: 1000 },
  );
});

test("text stays text, for a shell and for a terminal", async () => {
  const words = await fc.sample(fc.string({ unit: fc.constantFrom(..."a '\"\\$`*;~=!#\n(é-") }), SEEDED);
  expect(execFileSync("sh", ["-c", `printf '%s\\0' ${words.map(shellWord).join(" ")}`], { encoding: "utf8" })).toBe(
    `${words.join("\0")}\0`,
  );
  const hostile = fc.string({
    unit: fc.constantFrom("\x1b", "[", "]", "2J", "\x07", "\x9b", "\r", "\b", "m", "\u202e", "\n"),
  });
  await fc.assert(
    fc.property(hostile, (text) => /^[[\]2Jm\n]*$/.test(plain(text))),
    SEEDED,
  );
});
