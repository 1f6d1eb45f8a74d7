// Real Pi with this extension and a scripted model, on this repository, in a home folder of its own.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { PI, ROOT } from "../test/support/pi.ts";
import { createSandbox } from "../test/support/sandbox.ts";
import { OPENING, scriptStory } from "./story.ts";

const live = process.stdin.isTTY && process.stdout.isTTY;
const box = await createSandbox({ pi: { quietStartup: true } });
console.log("The model is scripted, on loopback. Pi, the subagents and their tools are real.");
try {
  scriptStory(box.model, live ? 1 : 0);
  if (live) {
    const { TERM, COLORTERM, TERM_PROGRAM } = process.env;
    const env = { ...box.env, TERM, COLORTERM, TERM_PROGRAM };
    await once(spawn(process.execPath, [PI, "--no-approve", OPENING], { cwd: ROOT, env, stdio: "inherit" }), "exit");
  } else {
    const pi = box.start(["--no-approve"], { cwd: ROOT });
    console.log(`\n> ${OPENING}`);
    for (const { text, isError } of await pi.prompt(OPENING)) {
      console.log(`\n${text}`);
      if (isError) process.exitCode = 1;
    }
    await pi.quit();
  }
} finally {
  await box.close();
}
