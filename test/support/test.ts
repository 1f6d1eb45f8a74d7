import * as fc from "fast-check";
import { test as base } from "vitest";
import { createSandbox } from "./sandbox.ts";

/** A test with a sandbox of its own. */
export const test = base.extend({
  // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's needs from this pattern
  box: async ({}, use) => {
    const box = await createSandbox();
    await use(box);
    await box.close();
  },
});

/** Property tests are seeded, so that a failure repeats. */
export const SEEDED = { seed: 20_270_102, numRuns: 300 };

/** Text with the characters that trouble JSON, line readers and UTF-8. */
export const anyText = fc.string({ unit: fc.constantFrom(...'a"\\\n\t\0é日😀\u2028{'), maxLength: 150, size: "max" });
