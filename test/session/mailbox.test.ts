import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Delivery } from "../../src/session/delivery.ts";
import { snapshot } from "../support/snapshots.ts";
import { SEEDED } from "../support/test.ts";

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
      let [idle, closing, observed] = [true, false, undefined];
      const ctx = { hasUI: true, signal: new AbortController().signal, isIdle: () => idle };
      const sendMessage = ({ content }, { triggerTurn }) => {
        expect(triggerTurn && (!idle || closing)).toBe(false);
        idle &&= !triggerTurn;
        got.push(Number(/result (\d+)/.exec(content)[1]));
      };
      const pi = {
        on: (name, hook) => Object.assign(hooks, { [name]: hook }),
        getActiveTools: () => ["subagent_control"],
        sendMessage,
      };
      const supervisor = { subscribe: (listener) => listeners.push(listener) };
      const journal = { write: ({ told }) => got.push(...told.map(() => runs.indexOf(observed))) };
      const delivery = new Delivery({ pi, ctx, supervisor, journal, isChild: false });

      const start = (id) => {
        runs.push({ snapshot: snapshot({ id, status: "running", output: `result ${runs.length}` }) });
        delivery.expect([[runs.at(-1)]], false);
      };
      const end = (run, outcome) => {
        if (run.snapshot.status === "idle") return;
        run.snapshot = { ...run.snapshot, status: "idle", outcome };
        for (const listener of listeners) listener(run.snapshot);
      };
      const observe = (run) => {
        observed = run;
        delivery.withdraw(run.snapshot);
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
      if (idle) expect(got).toHaveLength(runs.filter(({ snapshot }) => snapshot.status === "idle").length);
      closing = true;
      delivery.stopWaking();
      for (const run of runs) end(run, "stopped");
      await Promise.resolve();
      delivery.flush(false);
      expect(got.toSorted((a, b) => a - b)).toEqual(runs.map((_, index) => index));
    }),
    { ...SEEDED, numRuns: 1000 },
  );
});
