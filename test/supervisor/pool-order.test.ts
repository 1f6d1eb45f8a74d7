import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Pool } from "../../src/supervisor/pool.ts";
import { SEEDED } from "../support/test.ts";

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
