import { initTheme } from "@earendil-works/pi-coding-agent";
import { advance } from "../src/run/progress.ts";
import { summarizeTogether } from "../src/run/snapshot.ts";
import { drawBlock } from "../src/ui/block.ts";
import { Transcript } from "../src/ui/transcript.ts";
import { drawWidget } from "../src/ui/widget.ts";
import { snapshot, stepEntries } from "../test/support/snapshots.ts";
import { benchBox, compare, ms, table, timed } from "./measure.ts";

export async function ui() {
  initTheme("dark");
  const theme = { fg: (_, text) => `\x1b[38;2;1;2;3m${text}\x1b[39m`, bold: (text) => `\x1b[1m${text}\x1b[22m` };
  let now = 0;
  const step = (run, n) => {
    const args = { command: `npm test -- ${n} ${"日本語 ".repeat(30)}` };
    return advance(run, { type: "tool_execution_start", toolCallId: `${n}`, toolName: "bash", args }, 0);
  };
  const busy = (name, steps, fields) => {
    const run = snapshot({ name, startedAt: 0, cost: 0.1, turns: steps, model: "provider/model", ...fields });
    return Array.from({ length: steps }, (_, n) => n).reduce(step, run);
  };
  // A second passes between frames, so that no row is the same as before.
  const frame = (blocks) => () =>
    timed(() => {
      now += 1000;
      const canvas = { theme, width: 120, now };
      for (const runs of blocks) drawBlock({ runs: summarizeTogether(runs, 300) }, canvas, { expanded: false });
      drawWidget(blocks.flat(), canvas);
    });
  const eight = () => Array.from({ length: 8 }, (_, n) => busy(`child ${n}`, 12));
  const items = Array.from({ length: 200 }, (_, n) =>
    busy(`item ${n}`, 12, { call: { item: `item ${n}` }, status: n < 16 ? "running" : "queued" }),
  );
  const frames = await compare({ children: frame([eight(), eight()]), items: frame([items]) }, 200);
  const { steps } = await compare({ steps: () => timed(() => busy("long", 5000)) });

  const box = await benchBox();
  const file = box.write(
    "long.jsonl",
    Array.from({ length: 2000 }, (_, n) => stepEntries(`npm test ${n}`, "A line of output.\n".repeat(100))).join(""),
  );
  const open = await timed(() => {
    if (new Transcript(file, box.cwd, { requestRender() {} }).render(120, 30).length !== 30)
      throw new Error("Nothing was drawn.");
  });
  await box.close();
  table("The TUI", [
    ["", "Measured"],
    ["A frame for 16 busy children", ms(frames.children)],
    ["A frame for 200 items, 16 of them busy", ms(frames.items)],
    ["Taking in 5,000 steps of one child, of which the last 12 are kept", ms(steps)],
    ["Opening a transcript of 2,000 steps, the first time", ms(open)],
  ]);
}
