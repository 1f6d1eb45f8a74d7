import { execSync } from "node:child_process";
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import { Worktrees } from "../src/git/worktrees.ts";
import { delegate } from "../test/support/model.ts";
import { BARE, benchBox, compare, ms, overhead, RATE, startTime, table, tasks, timed, times } from "./measure.ts";

export async function worktrees() {
  const [rows, applyRows] = [[], []];
  for (const files of [500, 20_000]) {
    const box = await benchBox();
    try {
      for (let n = 0; n < files; n++)
        box.write(`src/${n % 200}/file-${n}.ts`, `export const value = ${n};\n`.repeat(40));
      box.git("config", "gc.auto", "0");
      box.commit({});
      box.write("a.txt", "uncommitted\n");
      const pi = box.start();
      const isolated = (rate) => () => {
        const work = tasks(box, 1);
        return overhead(
          box,
          (text) => pi.prompt(text),
          { ...delegate({ agent: "implementer", prompt: work[0].prompt }), rate },
          work,
        );
      };
      const plain = async () => {
        const time = await timed(() => box.git("worktree", "add", "-q", "--detach", "../plain"));
        box.git("worktree", "remove", "../plain");
        return time;
      };
      const result = await compare(
        { bare: () => startTime(box, BARE), plain, streamed: isolated(RATE), unstreamed: isolated() },
        5,
      );
      const base = result.bare + result.plain;
      rows.push([
        `${files} files`,
        ms(base),
        ...[result.streamed, result.unstreamed].map((value) => `${ms(value)} (${times(value, base)})`),
      ]);
      for (const changed of [10, files])
        applyRows.push([`${changed} of ${files} files`, ...(await applying(box, changed))]);
    } finally {
      await box.close();
    }
  }
  table("Worktrees", [["", "`git worktree add` and a bare Pi start", "A worktree call", "Not streamed"], ...rows]);
  table("Applying", [["Changed", "`git apply`", "With git's removal", "`apply`", "Against each"], ...applyRows]);
}

/** The longest that the thread stands still, when a child leaves 20,000 ignored files and changes as many tracked ones. */
export async function stalls() {
  const box = await benchBox();
  try {
    for (let n = 0; n < 20_000; n++) box.write(`src/${n % 200}/file-${n}.ts`, `export const value = ${n};\n`);
    box.git("config", "gc.auto", "0");
    box.commit({ ".gitignore": "dist/\n" });
    const worktrees = new Worktrees(box.agentDir);
    const longest = {};
    const watch = async (name, step) => {
      const delay = monitorEventLoopDelay({ resolution: 1 });
      delay.enable();
      await sleep(10);
      const result = await step();
      await sleep(10);
      delay.disable();
      longest[name] = ms(delay.max / 1e6);
      return result;
    };
    const worktree = await watch("Making it", () => worktrees.open(box.cwd, { name: "bench" }));
    execSync("cp -r src dist && find src -type f | xargs perl -pi -e 's/value/other/'", { cwd: worktree.path });
    await watch("A run's end", () => worktrees.close(worktree));
    await watch("`diff`", () => worktrees.diff(worktree));
    await watch("`apply`", () => worktrees.apply(worktree));
    const undone = await watch("`undo`", () => worktrees.undo(worktree));
    await watch("`discard`", () => worktrees.discard(undone.worktree));
    table("The longest stall", [Object.keys(longest), Object.values(longest)]);
  } finally {
    await box.close();
  }
}

/** Times `apply` against the shell command of a result, alone and with the commands that remove a worktree. */
async function applying(box, changed) {
  const worktrees = new Worktrees(box.agentDir);
  const afterWork = (use) => async () => {
    const worktree = await worktrees.open(box.cwd, { name: "bench" });
    for (let n = 0; n < changed; n++) appendFileSync(join(worktree.path, `src/${n % 200}/file-${n}.ts`), "// More.\n");
    // Git rereads the files that are as new as the index, and no child's work is over within a second.
    await sleep(1100);
    const time = await use(worktree, await worktrees.close(worktree));
    box.git("checkout", "-q", "src");
    return time;
  };
  const sh = (command) => timed(() => execSync(command, { cwd: box.cwd, env: box.env }));
  const removal = ({ path, branch }) => `git worktree remove ${path} && git branch -qD ${branch}`;
  const { patch, byHand, apply } = await compare(
    {
      patch: afterWork((worktree, result) => sh(result.apply).finally(() => sh(removal(worktree)))),
      byHand: afterWork((worktree, result) => sh(`${result.apply} && ${removal(worktree)}`)),
      apply: afterWork((worktree) => timed(() => worktrees.apply(worktree))),
    },
    3,
  );
  return [ms(patch), ms(byHand), ms(apply), `${times(apply, patch)}, ${times(apply, byHand)}`];
}
