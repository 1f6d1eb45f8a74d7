import { execFileSync } from "node:child_process";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { shellWord } from "../src/shell.ts";
import { plain } from "../src/text.ts";
import { SEEDED } from "./support/test.ts";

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
