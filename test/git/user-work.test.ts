import { rmSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { describe, expect } from "vitest";
import { git } from "../../src/git/git.ts";
import { applyBoth, hunksOf } from "../../src/git/hunks.ts";
import { SEEDED } from "../support/test.ts";
import { COMMIT, filesOf, lines, replace, test } from "./fixture.ts";

const DEBUG = "function debugDump(state) {\n  console.log(state);\n}\n";
const USERS = `${lines({ 2: "timeout = 20", 6: "" })}${DEBUG}`;

function dirtyCheckout(box) {
  box.repository({ "a.txt": lines(), "b.txt": "b\n", "old.txt": "old\n" });
  box.write("a.txt", USERS);
  box.write("notes.txt", "First thought\nSecond thought\n");
  box.write("todo.txt", "Call the bank\n");
  box.write("logo.bin", "\0logo");
  rmSync(join(box.cwd, "old.txt"));
}

describe("the user's uncommitted work", () => {
  test.for([
    ["reverts a file", "git checkout main -- a.txt", "a.txt (all changes)"],
    ["deletes a file with changes", "rm a.txt", "a.txt (all changes)"],
    ["deletes untracked files", "rm notes.txt logo.bin", "logo.bin (a new file), notes.txt (a new file)"],
    ["empties an untracked file", ": > notes.txt", "notes.txt:1"],
    ["brings back a deleted file", "git checkout main -- old.txt", "old.txt (its deletion)"],
    ["reverts one hunk", replace("a.txt", "timeout = 20", "line 2"), "a.txt:2"],
    ["reverts a hunk and edits beside it", replace("a.txt", "timeout = 20\\nline 3", "line 2\\nchild"), "a.txt:2"],
    ["brings back a deleted line", replace("a.txt", "line 7", "line 6\\nline 7"), "a.txt:6"],
    [
      "puts its own code in place of the user's",
      replace("a.txt", "function[^}]*", "class Parser {\\n  run() {}\\n"),
      "a.txt:12",
    ],
    [
      "reverts a line that it also writes elsewhere",
      `${replace("a.txt", "timeout = 20", "line 2")}; echo 'timeout = 20' > c`,
      "a.txt:2",
    ],
    ["writes over a one-line file", "echo 'export const a = 1' > todo.txt", "todo.txt:1"],
    ["writes over a binary file", "printf '\\0new' > logo.bin", "logo.bin (replaced)"],
    ["squashes, and leaves a part out", `git reset -q main; rm notes.txt; ${COMMIT} All`, "notes.txt (a new file)"],
  ])("stays, and is named, when the child %s", async ([, command, takenOut], { box, worktrees }) => {
    dirtyCheckout(box);
    const before = filesOf(box.cwd);
    const { worktree, result } = await worktrees.work(`echo child > b.txt; ${command}`);
    expect(box.git("show", `${result.userWork}:notes.txt`)).toContain("First thought");
    await expect(worktrees.apply(worktree)).rejects.toMatchObject({ takenOut });
    expect(filesOf(box.cwd)).toEqual(before);
    const wanted = filesOf(worktree.path);
    await worktrees.apply(worktree, { force: true });
    expect(filesOf(box.cwd)).toEqual(wanted);
    await worktrees.undo(worktree);
    expect(filesOf(box.cwd)).toEqual(before);
  });

  test.for([
    ["edits a changed line", replace("a.txt", "timeout = 20", "retries: none")],
    ["edits added lines", `${replace("a.txt", "state", "store")}; ${replace("a.txt", "log", "error")}`],
    ["adds to them", "echo more | tee -a a.txt notes.txt todo.txt"],
    ["trims an untracked file", replace("notes.txt", "First thought\\n", "")],
    ["renames files", "git mv notes.txt n.txt; git mv logo.bin l.bin; git mv a.txt c.txt; echo more >> n.txt"],
    ["moves the user's code", `tail -3 a.txt >> b.txt; ${replace("a.txt", "function[^}]*}\\n", "")}`],
    [
      "renames a file and edits the user's line",
      `git mv a.txt c.txt; ${replace("c.txt", "timeout = 20", "timeout = 30")}`,
    ],
    ["indents it", "perl -pi -e 's/^/  /' a.txt"],
  ])("needs no force when the child %s", async ([, command], { box, worktrees }) => {
    dirtyCheckout(box);
    const { worktree } = await worktrees.work(command);
    const wanted = filesOf(worktree.path);
    await worktrees.apply(worktree);
    expect(filesOf(box.cwd)).toEqual(wanted);
  });

  test.for([
    ["amends", "git commit -qa --amend -m All"],
    ["squashes", `git reset -q --soft main; ${COMMIT} All`],
    ["resets and commits nothing", "git reset -q main"],
  ])("does not come back after the user dropped it, when the child %s", async ([, command], { box, worktrees }) => {
    dirtyCheckout(box);
    const { worktree, result } = await worktrees.work(`${replace("a.txt", "line 9", "child")}; ${command}`);
    expect(result.summary).toContain("1 file changed, 1 insertion(+), 1 deletion(-)");
    box.git("reset", "-q", "--hard");
    box.git("clean", "-qf");
    box.git("reflog", "expire", "--expire=now", "--all");
    box.git("gc", "-q", "--prune=now");
    await worktrees.apply(worktree);
    expect([box.git("status", "--short"), box.read("a.txt")]).toEqual([" M a.txt", lines({ 9: "child" })]);
  });

  test("needs no force when one line of it moves with its block", async ({ box, worktrees }) => {
    box.repository({ "a.txt": lines(), "b.txt": "b\n" });
    box.write("a.txt", lines({ 2: "line 2\nmine" }));
    const { worktree } = await worktrees.work("head -5 a.txt >> b.txt; perl -ni -e 'print if $. > 5' a.txt");
    expect((await worktrees.apply(worktree)).applied).toEqual(["a.txt", "b.txt"]);
  });

  test("is not mentioned when there is none", async ({ box, worktrees }) => {
    box.repository();
    const { result } = await worktrees.work("echo b > b", { setup: ["touch", "made"] });
    expect([result.summary, result.userWork]).toEqual([expect.stringContaining("1 file changed"), undefined]);
  });
});

test("the hunks of two texts turn the one into the other", async ({ box }) => {
  box.repository();
  const line = fc.constantFrom(
    "a\n",
    "b\n",
    "\n",
    "-- x\n",
    "@@ -1 +1 @@\n",
    "\\ No\n",
    "diff --git a/0\n",
    "\xe9\r\n",
    "z",
  );
  const text = fc.array(line, { maxLength: 8 }).map((parts) => parts.join(""));
  const pairs = await fc.sample(fc.tuple(text, text), { ...SEEDED, numRuns: 150 });
  const store = async (input) => ({
    mode: "100644",
    id: (await git(box.cwd, ["hash-object", "-w", "--stdin"], { input, raw: true })).trim(),
  });
  const changes = [];
  for (const [before, after] of pairs) changes.push({ before: await store(before), after: await store(after) });
  const hunks = await hunksOf(box.cwd, changes);
  expect(pairs.map(([before], index) => applyBoth(before, hunks[index], []))).toEqual(pairs.map(([, after]) => after));
  expect(pairs.map(([before], i) => applyBoth(before, hunks[i], hunks[i]))).toEqual(pairs.map(([, after]) => after));
});
