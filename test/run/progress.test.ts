import * as fc from "fast-check";
import { expect, test } from "vitest";
import { advance } from "../../src/run/progress.ts";
import { snapshot } from "../support/snapshots.ts";
import { anyText, SEEDED } from "../support/test.ts";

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
