import { execSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Worktrees } from "../src/git/worktrees.ts";
import { bash, delegate } from "../test/support/model.ts";
import { ROOT } from "../test/support/pi.ts";
import { benchBox, compare, ms, RATE, settle, table, timed, times } from "./measure.ts";

/** Times a worktree with copies of this project's packages, against one of the same project without any. */
export async function packages() {
  const [box, bare] = [await benchBox(), await benchBox()];
  try {
    const sh = (command) => execSync(command, { cwd: box.cwd, env: box.env, encoding: "utf8" });
    for (const each of [box, bare]) each.commit({ ".gitignore": "node_modules/\n", "package.json": {} });
    const megabytes = () => Number.parseInt(sh("mkdir -p node_modules; du -sm node_modules"), 10);
    for (let n = 0; megabytes() < 500; n++) sh(`cp -a '${ROOT}/node_modules/' node_modules/set-${n}`);
    /** Deleting and writing out the last copy would slow the next. */
    const calm = async () => {
      const trash = join(box.agentDir, "subagent-trash");
      while (existsSync(trash) && sh(`ls '${trash}'`).includes("1970")) await sleep(100);
      sh("sync");
    };
    const worktrees = new Worktrees(box.agentDir);
    const plain = async () => {
      await calm();
      const time = await timed(() => sh("git worktree add -q --detach ../plain && cp -a node_modules ../plain"));
      sh("git worktree remove --force ../plain");
      return time;
    };
    const library = async () => {
      await calm();
      let worktree;
      const time = await timed(async () => {
        worktree = await worktrees.open(box.cwd, { name: "bench" });
      });
      await worktrees.close(worktree);
      return time;
    };
    /** From the main model's call to the child's request of that number. Its first one asks for a command. */
    const untilRequest = (sandbox, pi, number, rate) => async () => {
      await calm();
      const moments = [];
      const note = (reply) => (request) => moments.push(request.at) && reply;
      const prompt = sandbox.model.script(note(bash("true")), note("Done.")).padEnd(600, " Look closely.");
      const onSent = (at) => moments.push(at);
      await pi.prompt(sandbox.model.script({ ...delegate({ agent: "implementer", prompt }), onSent, rate }));
      await settle(sandbox);
      return moments[number] - moments[0];
    };
    const [pi, barePi] = [box.start(), bare.start()];
    const result = await compare({
      plain,
      library,
      command: untilRequest(box, pi, 2),
      request: untilRequest(box, pi, 1),
      streamedCommand: untilRequest(box, pi, 2, RATE),
      streamedRequest: untilRequest(box, pi, 1, RATE),
      streamedBareRequest: untilRequest(bare, barePi, 1, RATE),
      bareRequest: untilRequest(bare, barePi, 1),
    });
    const against = (value, base) => [ms(value), ms(base), times(value, base)];
    table(`Packages: ${megabytes()} MB in ${sh("find node_modules -type f | wc -l").trim()} files`, [
      ["", "Measured", "Against", "Ratio"],
      ["The library's `open`, against `git worktree add` and `cp -a`", ...against(result.library, result.plain)],
      ["A child's first command has ended, against the same", ...against(result.command, result.plain)],
      ["The same, streamed", ...against(result.streamedCommand, result.plain)],
      ["A child's first request, against one without packages", ...against(result.request, result.bareRequest)],
      ["The same, streamed", ...against(result.streamedRequest, result.streamedBareRequest)],
    ]);
  } finally {
    await Promise.all([box.close(), bare.close()]);
  }
}
