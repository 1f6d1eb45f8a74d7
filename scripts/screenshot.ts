// Makes the README's picture from the real screen of the demo.
import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../test/support/pi.ts";
import { createSandbox } from "../test/support/sandbox.ts";
import { openTerminal } from "../test/support/terminal.ts";
import { OPENING, scriptStory } from "./story.ts";
import { toSvg } from "./svg.ts";

const COLUMNS = 104;
const box = await createSandbox({ pi: { quietStartup: true, theme: "dark" } });
try {
  const cwd = join(box.home, "pi-subagent");
  for (const name of ["src", "package.json"]) cpSync(join(ROOT, name), join(cwd, name), { recursive: true });
  scriptStory(box.model, 1);
  const terminal = await openTerminal(box, { columns: COLUMNS, rows: 25, cwd, args: [OPENING] });
  await terminal.shows("(continued)", "✓ grep");
  writeFileSync(join(ROOT, "docs/screen.svg"), toSvg(terminal.screen("-e", "-N"), COLUMNS));
} finally {
  await box.close();
}
