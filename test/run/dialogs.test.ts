import { join } from "node:path";
import { describe, expect } from "vitest";
import { bash, call, delegate } from "../support/model.ts";
import { PI_PACKAGE } from "../support/pi.ts";
import { until } from "../support/sandbox.ts";
import { test } from "../support/test.ts";

describe("a child's dialogs", () => {
  const GATE = ["-e", join(PI_PACKAGE, "examples/extensions/permission-gate.ts")];
  const isDialog = (event) => /^(select|confirm|input|editor)$/.test(event.method ?? "");
  const removing = (box, dir) => {
    box.write(`${dir}/file`, "x");
    return box.model.script(bash(`rm -rf ${dir} && echo removed`), ({ last }) => last);
  };

  test("reach the user one at a time, and each answer goes to its own child", async ({ box }) => {
    const pi = box.start(GATE);
    const calls = ["yes", "no"].map((name) => ({ agent: "general", name, prompt: removing(box, name) }));
    const pending = pi.delegate(...calls);
    await pi.next((event) => event.partialResult?.details.runs.every(({ asking }) => asking));
    for (const index of [0, 1]) {
      await until(() => pi.events.filter(isDialog)[index]);
      const dialogs = pi.events.filter(isDialog);
      expect(dialogs).toHaveLength(index + 1);
      const { id, title } = dialogs[index];
      expect(title).toMatch(/^\[general · (\w+)\] .*rm -rf \1/s);
      pi.write({ type: "extension_ui_response", id, value: title.includes("yes") ? "Yes" : "No" });
    }
    expect((await pending).details.runs.map(({ output }) => output.trim())).toEqual(["removed", "Blocked by user"]);
  });

  test("come from any depth, and every ancestor knows that it waits for the user", async ({ box }) => {
    box.agent("worker");
    const middle = box.model.script(
      delegate({ agent: "worker", name: "inner", prompt: removing(box, "build") }),
      ({ last }) => last,
    );
    const pi = box.start(GATE);
    const pending = pi.delegate({ agent: "general", name: "outer", prompt: middle });
    const { id, title } = await pi.next(isDialog);
    expect(title).toContain("[general · outer] [worker · inner] ");
    await until(() => pi.events.some(({ partialResult }) => partialResult?.details.runs[0].asking));
    pi.write({ type: "extension_ui_response", id, value: "Yes" });
    expect((await pending).text).toContain('[1: worker name="inner"] completed:\nremoved');
  });

  test("of every kind are passed on, and one that expires in the child is withdrawn", async ({ box }) => {
    const asking = `export default (pi) => pi.on("tool_call", async ({ toolName }, { ui }) => {
      if (toolName !== "ls") return;
      const answers = [await ui.confirm("Expires", "", { timeout: 300 })];
      answers.push(await ui.confirm("Sure?", "\\x1b[2J"), await ui.input("Name?"), await ui.editor("Text?", "draft"));
      return { block: true, reason: answers.join() };
    });`;
    box.write(join(box.agentDir, "extensions/ask.ts"), asking);
    const pi = box.start();
    pi.on("event", ({ id, method, title, message, prefill }) => {
      const answer = {
        confirm: { confirmed: message === "␛[2J" },
        input: { value: "Ada" },
        editor: { value: `${prefill} 2` },
      }[method];
      if (answer && !title.includes("Expires")) pi.write({ type: "extension_ui_response", id, ...answer });
    });
    const { details } = await pi.delegate({
      agent: "explore",
      prompt: box.model.script(call("ls"), ({ last }) => last),
    });
    expect(details.runs[0].output).toBe("false,true,Ada,draft 2");
  });

  test("are cancelled with no user to ask, and by Escape", async ({ box }) => {
    const prompt = box.model.script(delegate({ agent: "general", prompt: removing(box, "kept") }), ({ last }) => last);
    expect((await box.run([...GATE, "--print", prompt])).stdout).toContain("Blocked by user");
    const pi = box.start(GATE);
    const pending = pi.prompt(prompt);
    await pi.next(isDialog);
    await pi.send("abort");
    expect((await pending)[0].text).toContain("stopped:");
    expect(box.read("kept/file")).toBe("x");
  });
});
