import { delegate } from "../test/support/model.ts";
import { BARE, benchBox, compare, ms, overhead, RATE, startTime, table, tasks, timed, times } from "./measure.ts";

export async function worktrees() {
  const rows = [];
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
    } finally {
      await box.close();
    }
  }
  table("Worktrees", [["", "`git worktree add` and a bare Pi start", "A worktree call", "Not streamed"], ...rows]);
}
