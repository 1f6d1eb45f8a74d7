// Interrupts a landing at each of its steps in turn, while a user saves files.
import { AsyncLocalStorage } from "node:async_hooks";
import childProcess, { execFileSync } from "node:child_process";
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { join } from "node:path";
import * as fc from "fast-check";
import { afterAll, expect, vi } from "vitest";
import { Worktrees } from "../../../src/git/worktrees.ts";
import { SEEDED } from "../../support/test.ts";
import { COMMIT, filesOf, lines, test } from "../fixture.ts";

/** Holds the function that is called before each step of the landing under test. */
const watcher = new AsyncLocalStorage();
const STEPS = [
  [fs, ["renameSync", "linkSync", "unlinkSync", "mkdirSync", "rmdirSync", "chmodSync", "copyFileSync"]],
  [fs.promises, ["rename", "mkdir", "mkdtemp", "writeFile", "rm", "rmdir"]],
  [childProcess, ["spawn"]],
];
const originals = STEPS.flatMap(([owner, names]) => names.map((name) => [owner, name, owner[name]]));
for (const [owner, name, original] of originals) {
  const watched = (...args) => {
    const before = watcher.getStore();
    watcher.exit(() => before?.(`${name} ${args.slice(0, 2).join(" ")}`));
    return original(...args);
  };
  owner[name] = owner === fs.promises ? async (...args) => watched(...args) : watched;
}
syncBuiltinESMExports();
afterAll(() => {
  for (const [owner, name, original] of originals) owner[name] = original;
  syncBuiltinESMExports();
});

const CHILD = `echo child | tee -a a.txt dir/b.txt; rm gone.txt swap; mkdir swap; echo child > swap/in; ${COMMIT} Work`;
const SAVED = ["a.txt", "dir/b.txt", "other.txt"];
const LANDINGS = {
  apply: (worktrees, worktree) => worktrees.apply(worktree),
  commit: (worktrees, worktree) => worktrees.apply(worktree, { commit: true }),
  undo: (worktrees, worktree) => worktrees.undo(worktree),
  merge: (worktrees, worktree, head) => worktrees.merge(worktree, head, new AbortController().signal),
};

test.for(Object.keys(LANDINGS))(
  "%s changes all or nothing, and loses no byte of the user's",
  { timeout: 900_000 },
  async (kind, { box, worktrees }) => {
    vi.stubEnv("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z");
    const files = Object.fromEntries([...SAVED, "gone.txt", "swap"].map((file) => [file, lines()]));
    const from = box.repository(files);
    box.write("other.txt", lines({ 5: "staged" }));
    box.git("add", "other.txt");
    if (kind !== "merge") box.write("a.txt", lines({ 5: "uncommitted" }));
    const { worktree } = await worktrees.work(CHILD, kind === "merge" ? { commit: from } : {});
    const head = { branch: "main", from, to: box.git("rev-parse", worktree.branch) };
    if (kind === "undo") await worktrees.apply(worktree, { commit: true });
    const sh = (script) => execFileSync("sh", ["-ec", script], { cwd: box.root });
    sh("mkdir start; cp -a project start; cp -a home start");
    const reset = () => sh("mv project home $(mktemp -d tmp/used-XXXXXX); cp -a start/* .");

    const state = () => ({
      files: JSON.stringify(filesOf(box.cwd)).replace(/saved \d+\\n/g, ""),
      git: box.git("ls-files", "--stage", "-v") + box.git("rev-parse", "HEAD"),
    });
    const land = (beforeStep) =>
      watcher.run(beforeStep, async () => LANDINGS[kind](new Worktrees(box.agentDir), worktree, head)).catch((e) => e);
    const before = state();
    const steps = [];
    expect(await land((step) => steps.push(step))).not.toBeInstanceOf(Error);
    const after = state();
    expect([after.files === before.files, steps.length > 40]).toEqual([false, true]);

    // Before the landing has a folder nothing is written, and once that is in the trash only the worktree changes.
    const first = steps.findIndex((step) => step.includes("subagent-landing"));
    const last = steps.findLastIndex((step) => step.includes("subagent-landing"));
    const cases = steps.flatMap((_, at) => {
      const isInside = at >= first && at <= last + 1;
      return isInside ? ["fail", "kill"].map((fault) => ({ at, fault })) : at % 4 === 0 ? { at, fault: "fail" } : [];
    });
    const save = fc.record({ file: fc.constantFrom(...SAVED), early: fc.nat(8), isAtomic: fc.boolean() });
    const saves = await fc.sample(fc.array(save, { maxLength: 2 }), { ...SEEDED, numRuns: cases.length });

    for (const [index, { at, fault }] of cases.entries()) {
      reset();
      const buffers = filesOf(box.cwd);
      const saved = [];
      /** An editor saves what it last read, with a new first line. */
      const saveFile = ({ file, isAtomic }) => {
        const path = join(box.cwd, file);
        saved.push({ file, line: `saved ${saved.length}\n` });
        buffers[file] = saved.at(-1).line + (fs.existsSync(path) ? box.read(path) : buffers[file]);
        box.write(isAtomic ? "../draft" : path, buffers[file]);
        if (isAtomic) fs.renameSync(join(box.root, "draft"), path);
      };
      let count = 0;
      const outcome = await land(() => {
        const step = count++;
        for (const each of saves[index]) if (each.early > 1 && step === at - each.early + 2) saveFile(each);
        // A Pi that has been killed takes no step any more.
        if (step === at || (fault === "kill" && step > at)) throw Object.assign(new Error("Fault"), { code: "EIO" });
      });
      for (const each of saves[index]) if (each.early <= 1) saveFile(each);
      const isSettled = fault === "fail" && saved.length === 0;
      if (isSettled) expect(state(), steps[at]).toEqual(outcome instanceof Error ? before : after);
      await new Worktrees(box.agentDir).recover(box.cwd);

      const label = `${fault} at ${steps[at]} with ${JSON.stringify(saves[index])}: ${outcome?.message}`;
      const now = state();
      expect(now, label).toEqual(now.files === after.files ? after : before);
      for (const { file, line } of saved) expect(box.read(file), label).toContain(line);
      expect(fs.readdirSync(join(box.cwd, ".git")).filter((name) => /subagent|\.lock/.test(name))).toEqual([]);
    }
  },
);
