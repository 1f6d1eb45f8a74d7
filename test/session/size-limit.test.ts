import * as fc from "fast-check";
import { expect, test } from "vitest";
import { reportRuns } from "../../src/session/report.ts";
import { snapshot } from "../support/snapshots.ts";
import { anyText, SEEDED } from "../support/test.ts";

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
      expect(text.match(/^\[\d: explore id=\w+\] \w+:$/gm)).toHaveLength(runs.length);
      expect(text.match(/^Continue with .*\}$/gm) ?? []).toHaveLength(
        runs.filter(({ outcome }) => outcome === "timeout").length,
      );
    }),
    { ...SEEDED, numRuns: 60 },
  );
});

test.for([20, 80, 500])("200 items of %i characters keep their ids and statuses", (length) => {
  const runs = Array.from({ length: 200 }, (_, index) => {
    const call = { agent: "explore", name: "audit", item: `${index}`.padEnd(length, "é"), prompt: "" };
    return snapshot({
      call,
      outcome: "failed",
      cause: "No.",
      output: "text\n".repeat(50),
      session: {},
      notes: ["A note."],
    });
  });
  const text = reportRuns(runs, { save: () => "/full.md" }, true);
  expect(text.match(/^\[\d+: explore .* id=\w+\] failed:$/gm)).toHaveLength(200);
  expect(Buffer.byteLength(text)).toBeLessThanOrEqual(50 * 1024);
  expect(text.split("\n").length).toBeLessThanOrEqual(2000);
});
