import { chmodSync, existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { afterEach, describe, expect, vi } from "vitest";
import { StartClock } from "../../src/child/start-clock.ts";
import { bash, delegate } from "../support/model.ts";
import { PI } from "../support/pi.ts";
import { MOCK, until } from "../support/sandbox.ts";
import { test } from "../support/test.ts";

const behind = (script, program = [process.execPath, PI]) => ["sh", "-c", script, "sh", ...program];
const sleeping = (box) => box.processes().filter(({ command }) => command.startsWith("sleep 600"));

describe("behind a command", () => {
  test("that passes on neither environment nor folder, the folder and the guards hold", async ({ box }) => {
    const command = behind('cd / && exec env -i PATH="$PATH" SANDBOX="$SANDBOX" TMPDIR="$TMPDIR" "$@"');
    box.configure({ command });
    box.agent("outer");
    box.agent("inner");
    const innermost = box.model.script(bash("pwd"), ({ tools, last }) => `${last} ${tools.includes("subagent")}`);
    const calls = ["outer", "inner"].map((agent) => ({ agent, prompt: innermost }));
    const prompt = box.model.script(delegate(calls[0]), delegate(calls[1]), ({ results }) => results.join("\n"));
    const { text } = await box.start(["--subagent-max-depth", "2"]).delegate({ agent: "outer", prompt });
    expect(text).toContain('"outer" is already on the delegation stack (outer)');
    expect(text).toContain(`completed:\n${box.cwd}\n false`);
  });

  test("that is malformed, no child starts", async ({ box }) => {
    box.configure({ command: "pi-sandbox pi" });
    const { text } = await box.start().delegate({ agent: "general", prompt: "x" });
    expect(text).toContain("failed:\nThe setting subagent.command must be a command as a list");
  });

  test("with a relative path into an ignored folder, a child starts in a worktree too", async ({ box }) => {
    box.repository({ ".gitignore": "local/\n" });
    chmodSync(box.write("local/wrap", '#!/bin/sh\nexec "$@"'), 0o755);
    box.configure({ command: ["local/wrap", ...MOCK] });
    expect((await box.start().delegate({ agent: "implementer", prompt: "x" })).text).toContain("completed:\necho x");
  });

  test("of one agent, only that agent's children run, and their files lie in the agent folder", async ({ box }) => {
    box.agent("far");
    box.configure({ agents: { far: { command: behind('PLACE=far exec "$@"') } } });
    const prompt = box.model.script(bash('echo "[$PLACE] $PI_SUBAGENT_SCRATCH"'), ({ last }) => last);
    const { details } = await box.start().delegate({ agent: "far", prompt }, { agent: "general", prompt });
    const folder = join(box.agentDir, "subagent-tmp");
    expect(details.runs.map(({ output }) => output.split("/pi-subagent-")[0])).toEqual([
      `[far] ${folder}`,
      `[] ${folder}`,
    ]);
  });

  test("that hides the session file, the run fails and says so", async ({ box }) => {
    box.configure({ command: behind('rm "$PI_CODING_AGENT_DIR"/subagent-tmp/*/*.jsonl; exec "$@"') });
    const { text } = await box.start().delegate({ agent: "general", prompt: "x" });
    expect(text).toMatch(/failed:\nThe child cannot see \S+jsonl; its `command` must share that folder/);
  });

  test("that waits, the run is queued and its clocks stand still", async ({ box }) => {
    const go = join(box.root, "go");
    const script = `echo job 7 queued >&2; sleep 4; touch ${go}.waited; until [ -f ${go} ]; do sleep 0.1; done; exec "$@"`;
    box.configure({ command: behind(script, MOCK) });
    const pi = box.start();
    const pending = pi.delegate({ agent: "general", prompt: "x", timeout: 3, inactivityTimeout: 3 });
    await until(() => existsSync(`${go}.waited`));
    const { partialResult } = pi.events.findLast(({ type }) => type === "tool_execution_update");
    expect(partialResult.details.runs[0]).toMatchObject({ status: "queued", queue: "job 7 queued" });
    const released = Date.now();
    box.write(go, "");
    const [run] = (await pending).details.runs;
    expect([run.outcome, run.queue, run.startedAt >= released]).toEqual(["completed", undefined, true]);
  });

  test("that never starts Pi, a stop ends it and says where the run stood", async ({ box }) => {
    box.configure({ command: behind("sleep 600") });
    const pi = box.start();
    const pending = pi.delegate({ agent: "general", prompt: "x" });
    await until(() => sleeping(box).length === 1);
    await pi.send("abort");
    expect((await pending).text).toContain("It was still queued: sh has not started Pi yet");
    await until(() => box.processes().length === 0);
  });

  test("that no signal passes, a child whose shutdown hangs ends itself", async ({ box }) => {
    const relay = `require("node:child_process").spawn(process.execPath, process.argv.slice(1), { detached: true, stdio: "inherit" })`;
    const hang = `export default (pi) => process.env.PI_SUBAGENT_DEPTH && pi.on("session_shutdown", () => new Promise(() => setInterval(() => {}, 1000)));`;
    box.write(join(box.agentDir, "extensions/hang.ts"), hang);
    box.configure({ command: [process.execPath, "-e", relay, PI] });
    const pi = box.start();
    pi.delegate({ agent: "general", prompt: box.model.script(bash("sleep 600")) }).catch(() => {});
    await until(() => sleeping(box).length === 1);
    pi.process.kill("SIGKILL");
    await until(() => box.processes().length === 0);
  });
});

describe("the time to start", () => {
  afterEach(() => vi.useRealTimers());
  const MINUTE = 60_000;

  function clockFor(wrapper) {
    vi.useFakeTimers();
    const expired = [];
    const clock = new StartClock(
      wrapper,
      (cause) => expired.push(cause),
      () => {},
    );
    return { clock, expired };
  }

  test("begins when Pi does, however long the queue was", () => {
    const { clock, expired } = clockFor("/usr/bin/srun");
    clock.hear("srun: job 5 queued and waiting for resources\n");
    vi.advanceTimersByTime(600 * MINUTE);
    clock.piHasBegun();
    vi.advanceTimersByTime(MINUTE - 1);
    expect(expired).toEqual([]);
    vi.advanceTimersByTime(1);
    expect(expired).toEqual(["The child did not start within 60 s."]);
  });

  test("does not run while the user is asked", () => {
    const { clock, expired } = clockFor(undefined);
    clock.setPaused(true);
    vi.advanceTimersByTime(600 * MINUTE);
    expect(expired).toEqual([]);
    clock.setPaused(false);
    vi.advanceTimersByTime(MINUTE);
    expect(expired).toEqual(["The child did not start within 60 s."]);
  });

  test.for(["", "srun: job 5 queued\nsrun: job 5 has been allocated resources\n"])(
    "runs out for a command that is in no queue: %j",
    (stderr) => {
      const { clock, expired } = clockFor("/usr/bin/srun");
      clock.hear(stderr);
      vi.advanceTimersByTime(10 * MINUTE - 1);
      expect(expired).toEqual([]);
      vi.advanceTimersByTime(1);
      expect(expired).toEqual([expect.stringContaining("srun did not start Pi within 10 minutes")]);
    },
  );
});

describe("without `pkill -s`, as on macOS, a command in a group of its own is ended", () => {
  test.for(["a stop", "the parent's death", "the child's death"])("by %s", async (end, { box }) => {
    chmodSync(box.write(join(box.root, "bin/pkill"), "#!/bin/sh\nexit 2\n"), 0o755);
    const pi = box.start([], { env: { PATH: [join(box.root, "bin"), box.env.PATH].join(delimiter) } });
    const pending = pi.delegate({ agent: "general", prompt: box.model.script(bash("timeout 900 sleep 600; echo")) });
    pending.catch(() => {});
    await until(() => sleeping(box).length === 1);
    if (end === "a stop") await pi.send("abort");
    else process.kill(end === "the parent's death" ? pi.process.pid : box.children()[0].pid, "SIGKILL");
    await until(() => box.processes().length === 0);
  });
});
