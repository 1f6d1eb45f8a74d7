import { chmodSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, vi } from "vitest";
import { tooOld } from "../../src/host.ts";
import { expandHome } from "../../src/paths.ts";
import { delegate } from "../support/model.ts";
import { PI, ROOT } from "../support/pi.ts";
import { test } from "../support/test.ts";

test.for([
  ["0.87.1", true],
  ["1.9.1", true],
  ["1.10.0", false],
  ["1.10.0.windows.1", false],
  ["1.100.0", false],
  ["2.0.0", false],
])("release %s is older than 1.10.0: %s", ([version, isOlder]) => {
  const problem = `pi-subagent needs Pi 1.10.0 or newer, and this is ${version}.`;
  expect(tooOld("Pi", version, "1.10.0")).toBe(isOlder ? problem : undefined);
});

test("a shell's path to a drive is one only on Windows", ({ onTestFinished }) => {
  const paths = ["/c/My Code/app", "/mnt/d/x", "/cygdrive/e", "/code/app"];
  expect(paths.map(expandHome)).toEqual(paths);
  const platform = vi.spyOn(process, "platform", "get").mockReturnValue("win32");
  onTestFinished(() => platform.mockRestore());
  expect(paths.map(expandHome)).toEqual(["C:\\My Code\\app", "D:\\x", "E:\\", "/code/app"]);
});

describe("an application with a runtime of its own is not started as the child", () => {
  const HOST = `import { createAgentSession } from "@earendil-works/pi-coding-agent";
    process.execPath = "/opt/nodebook/nodebook";
    const { session } = await createAgentSession();
    await session.bindExtensions({});
    await session.prompt(process.env.PROMPT);
    console.log(session.getLastAssistantText());
    process.exit(0);`;

  async function runHost(box) {
    symlinkSync(join(ROOT, "node_modules"), join(box.root, "node_modules"));
    const PROMPT = box.model.script(
      delegate({ agent: "general", prompt: box.model.script("ran") }),
      ({ last }) => last,
    );
    const env = { PROMPT, PATH: join(box.root, "bin") };
    return (await box.run([], { env, script: box.write("../host.mjs", HOST) })).stdout;
  }

  test("but the Pi on the PATH", async ({ box }) => {
    chmodSync(box.write("../bin/pi", `#!/bin/sh\nexec "${process.execPath}" "${PI}" "$@"\n`), 0o755);
    expect(await runHost(box)).toContain("completed:\nran");
  });

  test("and without one, the run names the setting", async ({ box }) => {
    expect(await runHost(box)).toContain("spawn pi ENOENT. The `command` setting says how to start Pi.");
  });
});
