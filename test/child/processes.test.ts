import { mkdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { bash, delegate } from "../support/model.ts";
import { MOCK, signal, until } from "../support/sandbox.ts";
import { test } from "../support/test.ts";

const sleeping = (box) => box.processes().filter(({ command }) => command.startsWith("sleep 600"));

describe("nothing is left behind", () => {
  const LONG = "cd . && timeout 900 sleep 600; echo over";

  test.for(["SIGKILL", "SIGTERM", "SIGSTOP"])("after %s to a child that runs a command", async (name, { box }) => {
    const pi = box.start();
    const pending = pi.delegate({ agent: "general", prompt: box.model.script(bash(LONG)) });
    await until(() => sleeping(box).length === 1);
    signal(box.children()[0].pid, name);
    if (name === "SIGSTOP") await pi.send("abort");
    const cause = {
      SIGKILL: "failed:\nThe child was killed by SIGKILL",
      SIGTERM: "failed:\nThe child exited with code 143",
      SIGSTOP: "stopped:",
    };
    expect((await pending).text).toContain(cause[name]);
    await until(() => box.processes().length === 0);
  });

  test("after SIGKILL of the parent, with a frozen child and a grandchild; the next parent clears its files", async ({
    box,
  }) => {
    const nested = box.model.script(delegate({ agent: "worker", prompt: box.model.script(bash(LONG)) }));
    box.agent("worker");
    const pi = box.start();
    pi.delegate({ agent: "general", prompt: nested }).catch(() => {});
    await until(() => sleeping(box).length === 1);
    signal(box.children().find(({ depth }) => depth === 1).pid, "SIGSTOP");
    pi.process.kill("SIGKILL");
    await until(() => box.processes().length === 0);

    const [left] = box.temporary();
    expect(statSync(join(box.tmp, left)).mode & 0o777).toBe(0o700);
    const next = box.start();
    await next.delegate({ agent: "explore", prompt: "x" });
    await next.quit();
    expect(box.temporary()).toEqual([]);
  });

  test("but a server left on purpose lives on, and does not delay the result", async ({ box }) => {
    const pi = box.start();
    const { isError } = await pi.delegate({
      agent: "general",
      prompt: box.model.script(bash("nohup sleep 600 >/dev/null 2>&1 &")),
    });
    await pi.quit();
    await until(() => box.processes().length === 1);
    expect([isError, sleeping(box).length]).toEqual([false, 1]);
  });
});

describe("faults of the child process", () => {
  const run = (box, prompt, fields = {}, command = MOCK) => {
    box.configure({ command });
    return box.start().delegate({ agent: "general", ...fields, prompt });
  };

  test.for([
    ["garbage", "completed:\nsurvived"],
    ["split utf-8", "completed:\né日本😀\u2028end"],
    ["exit 0", "failed:\nThe child exited with code 0 before it answered.\nText so far:\nhalf an ans"],
    ["hold the pipe", "failed:\nThe child exited with code 3"],
  ])("%s", async ([fault, expected], { box }) => {
    expect((await run(box, fault)).text).toContain(expected);
  });

  test("death at start-up, and a command that does not exist", async ({ box }) => {
    const died = await run(box, "x", {}, [...MOCK, "die-at-start"]);
    expect(died.text).toContain("failed:\nThe child exited with code 1 while starting. Error: no such extension");
    expect((await run(box, "x", {}, ["no-such-pi"])).text).toContain("could not be started: spawn no-such-pi ENOENT");
  });

  test("a dialog at start-up reaches the user, and can be left by Escape", async ({ box }) => {
    const asking = `export default (pi) => pi.on("session_start", async (_, ctx) => {
      if (process.env.PI_SUBAGENT_DEPTH) process.env.ANSWER = await ctx.ui.confirm("Proceed?", "");
    });`;
    box.write(join(box.agentDir, "extensions/ask.ts"), asking);
    const pi = box.start();
    const isDialog = ({ method }) => method === "confirm";
    const prompt = box.model.script(bash("echo $ANSWER"), ({ last }) => last);
    const [asked, result] = [pi.next(isDialog), pi.delegate({ agent: "general", name: "work", prompt })];
    const { id, title } = await asked;
    pi.write({ type: "extension_ui_response", id, confirmed: true });
    expect([title, (await result).text]).toEqual([
      "[general · work] Proceed?",
      expect.stringContaining("completed:\ntrue"),
    ]);

    const [askedAgain, stopped] = [pi.next(isDialog), pi.delegate({ agent: "general", prompt })];
    await askedAgain;
    await pi.send("abort");
    expect((await stopped).text).toContain("stopped:");
    await until(() => box.processes().length === 0);
  });

  test.for(["settings.json", "trust.json"])(
    "a lock that a killed Pi left on %s is waited out",
    async (name, { box }) => {
      const pi = box.start();
      await pi.prompt("Hello");
      mkdirSync(join(box.agentDir, `${name}.lock`));
      const prompt = box.model.script(({ tools }) => tools.join());
      expect((await pi.delegate({ agent: "general", prompt })).text).toContain(
        "completed:\nread,bash,edit,write,subagent",
      );
    },
  );

  test("a program that merely prints Pi's words for a held lock is not taken for Pi", async ({ box }) => {
    const starts = join(box.root, "starts");
    const noisy = (then) => ["sh", "-c", `echo >> ${starts}; echo Lock file is already being held >&2; ${then}`, "sh"];
    box.configure({ headStart: false, command: [...noisy('exec "$@"'), ...MOCK] });
    expect((await box.start().delegate({ agent: "general", prompt: "x" })).text).toContain("completed:\necho x");
    box.configure({ headStart: false, command: noisy("exit 1") });
    expect((await box.start().delegate({ agent: "general", prompt: "x" })).text).toContain("exited with code 1");
    expect(box.read(starts)).toBe("\n\n");
  });

  test("floods cost no memory and fail nothing", async ({ box }) => {
    // The process's own peak covers Buffers, which a cap on the heap does not.
    const peak =
      'export default (pi) => pi.registerCommand("peak", { handler: (_, ctx) => ctx.ui.notify(String(process.resourceUsage().maxRSS / 1024)) });';
    box.configure({ command: MOCK });
    const pi = box.start(["-e", box.write("peak.ts", peak)]);
    const peakMegabytes = () => pi.send("prompt", { message: "/peak" }).then(() => Number(pi.notices.at(-1)));
    await pi.delegate({ agent: "general", prompt: "x" });
    const before = await peakMegabytes();
    const { text, details } = await pi.delegate({ agent: "general", prompt: "flood" });
    expect(text).toContain("completed:\nafter the flood");
    expect(details.runs[0].failedTools).toBe(1);
    // Each of the four floods has 300 MB.
    expect((await peakMegabytes()) - before).toBeLessThan(200);
  });

  test("an answer over 5 MB is kept cut, with a marker", async ({ box }) => {
    const { text } = await run(box, "huge answer");
    const full = readFileSync(/The full text is in (.*)$/.exec(text)[1], "utf8");
    expect(full.endsWith(`completed:\n${"é".repeat(2.5 * 1024 * 1024)}\n[Cut here: over the limit of 5 MB]`)).toBe(
      true,
    );
  });

  test("a child that answers and will not exit is killed", async ({ box }) => {
    expect((await run(box, "answer and stay")).text).toContain("completed:\nanswered");
    await until(() => box.processes().length === 0);
  });

  test.for(["hang", "deaf", "stderr only"])("the inactivity clock runs out on %s", async (fault, { box }) => {
    const [snapshot] = (await run(box, fault, { inactivityTimeout: 2 })).details.runs;
    expect([snapshot.outcome, snapshot.cause]).toEqual(["inactive", expect.stringMatching(/^No activity for 2 s/)]);
    await until(() => box.processes().length === 0);
  });

  test("a watchdog names a start-up that hung", async ({ box }) => {
    expect((await run(box, "x", { timeout: 1 }, [...MOCK, "hang-at-start"])).text).toContain(
      "Timed out after 1 s (Starting).",
    );
  });
});
