import { join } from "node:path";
import * as fc from "fast-check";
import { expect } from "vitest";
import { respellPaths } from "../../src/guest/respell.ts";
import { anyText, SEEDED, test } from "../support/test.ts";

test("the relative paths of a command are written from the root, and its other words stay", ({ box }) => {
  for (const name of ["key", "my file", "test/a.ts", "run.sh"]) box.write(join("sub", name), "");
  for (const [command, expected = command] of [
    [
      "cat key 'my file' | grep -n x test/*.ts > out",
      "cat sub/key 'sub/my file' | grep -n x 'sub/test/*.ts' > sub/out",
    ],
    ["./run.sh . .. && rm -r test", "sub/run.sh sub . && rm -r sub/test"],
    ["git diff origin/main -- test/a.ts", "git diff origin/main -- sub/test/a.ts"],
    ["(cd test && cat key); echo $(cat key)", "(cd sub/test && cat key); echo $(cat sub/key)"],
    ["CI=1 timeout 60 npm test"],
    ["cat <<END\nkey\nEND"],
    ["npm test 2>&1 >/dev/null; test -n \"$HOME\"; grep 'a.*b' ~/key"],
  ]) {
    expect(respellPaths(command, join(box.cwd, "sub"), box.cwd)).toBe(expected);
  }
});

test("any text comes back as it is when it names nothing in the folder", async ({ box }) => {
  const holds = (text) => void expect(respellPaths(text, join(box.cwd, "absent/sub"), box.cwd)).toBe(text);
  await fc.assert(fc.property(anyText, holds), SEEDED);
});
