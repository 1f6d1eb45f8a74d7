import { initTheme } from "@earendil-works/pi-coding-agent";
import { advance } from "../src/run/progress.ts";
import { drawBlock } from "../src/ui/block.ts";
import { Transcript } from "../src/ui/transcript.ts";
import { drawWidget } from "../src/ui/widget.ts";
import { snapshot, stepEntries } from "../test/support/snapshots.ts";
import { benchBox, compare, ms, table, timed } from "./measure.ts";

export async function ui() {
  initTheme("dark");
  const theme = { fg: (_, text) => `\x1b[38;2;1;2;3m${text}\x1b[39m`, bold: (text) => `\x1b[1m${text}\x1b[22m` };
  let now = 0;
  const frame = (steps) => {
    const runs = Array.from({ length: 16 }, (_, child) => {
      let run = snapshot({
        name: `child ${child}`,
        startedAt: 0,
        cost: 0.1,
        turns: steps,
        model: "provider/model",
        output: "Text. ".repeat(steps),
      });
      for (let n = 0; n < steps; n++) {
        run = advance(
          run,
          {
            type: "tool_execution_start",
            toolCallId: `${n}`,
            toolName: "bash",
            args: { command: `npm test -- ${child} ${"日本語 ".repeat(30)}` },
          },
          0,
        );
      }
      return run;
    });
    // A second passes between frames, so that no row is the same as before.
    return () =>
      timed(() => {
        now += 1000;
        const canvas = { theme, width: 120, now };
        for (const half of [runs.slice(0, 8), runs.slice(8)]) drawBlock({ runs: half }, canvas, { expanded: false });
        drawWidget(runs, canvas);
      });
  };
  const frames = await compare({ short: frame(5), long: frame(5000) }, 200);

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
    ["A frame for 16 busy children, 5 steps each", ms(frames.short)],
    ["The same, 5,000 steps each", ms(frames.long)],
    ["Opening a transcript of 2,000 steps, the first time", ms(open)],
  ]);
}
