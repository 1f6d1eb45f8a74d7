import * as fc from "fast-check";
import { expect, test } from "vitest";
import { CUT_MARKER, RecordReader } from "../../src/child/records.ts";
import { anyText, SEEDED } from "../support/test.ts";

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
