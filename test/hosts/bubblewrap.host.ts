import { dirname, join } from "node:path";
import { describe, expect } from "vitest";
import { slowLogin } from "../support/login.ts";
import { bash, delegate } from "../support/model.ts";
import { ROOT } from "../support/pi.ts";
import { test } from "../support/test.ts";
import { ENDS, expectEnded, expectFlow, install, installPi, recipe } from "./checks.ts";
import { lacks } from "./programs.ts";

function start(box, args) {
  installPi(box);
  install(box, "pi-sandbox", recipe("bubblewrap", "bash"));
  // These lie in /tmp, or may, where the sandbox would hide them.
  const shown = [ROOT, dirname(process.execPath), join(box.root, "bin"), join(box.home, ".gitconfig")];
  const command = recipe("bubblewrap").toSpliced(-1, 0, ...shown.flatMap((path) => ["--ro-bind", path, path]));
  box.configure({ command });
  box.repository();
  return box.start(args);
}

describe.skipIf(lacks("bubblewrap"))("bubblewrap", () => {
  test("runs a flow", async ({ box }) => {
    expect(await expectFlow(box, start(box), "cat /proc/1/comm")).toEqual(["bwrap", "bwrap"]);
  });

  test("lets a child, and its own child, write only in the worktree", async ({ box }) => {
    const targets = ["a.txt", ".git/hooks/pre-commit", ".git/refs/heads/main"].map((name) => join(box.cwd, name));
    targets.push(join(box.agentDir, "settings.json"), ".git", "own.txt");
    const script = box.write(
      join(box.agentDir, "probe.sh"),
      targets.map((path) => `(: >> '${path}') 2>/dev/null && echo open || echo shut`).join("\n"),
    );
    const probe = bash(`sh '${script}' | xargs`);
    const inner = box.model.script(probe, ({ last }) => last);
    const prompt = box.model.script(
      probe,
      delegate({ agent: "general", prompt: inner }),
      ({ results }) => `${results}`,
    );
    box.agent("outer", "isolation: worktree");
    const { text } = await start(box).delegate({ agent: "outer", prompt });
    expect(text.match(/(open|shut).*/g), text).toEqual(Array(2).fill("shut shut shut shut shut open"));
  });

  test("does not let a child spend a token that it could not store", async ({ box }) => {
    const login = slowLogin(box);
    const { text } = await start(box).delegate(login.call);
    expect(text).toMatch(/failed:\n.*read-only file system.*auth\.json/);
    expect(login.token()).toBe("old");
  });

  test("fails a child that would run without the user's settings", async ({ box }) => {
    box.write(".pi/settings.json", {});
    const { text } = await start(box, ["--approve"]).delegate({ agent: "general", prompt: "x" });
    expect(text).toContain(`failed:\nPi cannot load ${join(box.cwd, ".pi/settings.json")} unless`);
  });

  test.for(ENDS)("is ended by %s", (end, { box }) => expectEnded(box, start(box), end));
});
