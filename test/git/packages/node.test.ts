import { chmodSync, existsSync, mkdirSync, readdirSync, renameSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, vi } from "vitest";
import { withRoom } from "../../../src/git/packages/room.ts";
import { statusFileOf } from "../../../src/git/packages/status.ts";
import { Worktrees } from "../../../src/git/worktrees.ts";
import { bash, call } from "../../support/model.ts";
import { until } from "../../support/sandbox.ts";
import { branches, filesOf, test } from "../fixture.ts";

const script = (box, path, text) => chmodSync(box.write(path, `#!/bin/sh\n${text}\n`), 0o755);
const link = (box, target, path) => symlinkSync(target, join(box.cwd, path));

function project(box, files = {}) {
  box.repository({ ".gitignore": "node_modules/\n", "package.json": {}, ...files });
  box.write("node_modules/dep/index.js", "module.exports = 'dep';");
}

/** Puts a `cp` on the path that runs `before` first. */
function slowCopy(box, before) {
  script(box, "../bin/cp", `case "$*" in *--version) ;; *) ${before} ;; esac\nPATH=${box.env.PATH} exec cp "$@"`);
  return `${box.root}/bin:${box.env.PATH}`;
}

describe("a worktree's node_modules", () => {
  test("are copies, at any depth, that its child can break without harm", async ({ box, worktrees }) => {
    project(box, { "web/app/package.json": {} });
    box.write("web/app/node_modules/lib/index.js", "lib");
    box.write("tools/node_modules/only/index.js", "only");
    const before = filesOf(box.cwd);
    const breaking = "find . -name index.js | sort | xargs perl -pi -e 'print STDOUT $_; $_ = 1'; rm -r node_modules";
    const { output, result, worktree } = await worktrees.work(breaking);
    expect([output, result, filesOf(box.cwd)]).toEqual(["module.exports = 'dep';onlylib", undefined, before]);
    expect(readdirSync(join(worktree.path, ".."))).toEqual([]);
  });

  test("have links that lead to the worktree's own code, and outside the project as before", async ({
    box,
    worktrees,
  }) => {
    project(box, { "own/index.js": "module.exports = 'user';" });
    box.write("../outside/index.js", "module.exports = 'outside';");
    link(box, "../own", "node_modules/relative");
    link(box, join(box.cwd, "own"), "node_modules/absolute");
    link(box, join(box.cwd, "node_modules/dep"), "node_modules/alias");
    link(box, "../../outside", "node_modules/outside");
    const names = "['relative', 'absolute', 'alias', 'outside']";
    const { output } = await worktrees.work(
      `echo 'module.exports = "child"' | tee own/index.js > node_modules/dep/index.js; node -p "${names}.map(require).join()"`,
    );
    expect(output).toBe("child,child,child,outside");
  });

  test("have pnpm's programs and records name the worktree", async ({ box, worktrees }) => {
    project(box);
    script(
      box,
      "node_modules/.bin/tool",
      `export NODE_PATH="${box.cwd}/node_modules:${box.cwd}-other"; echo $NODE_PATH`,
    );
    box.write("node_modules/.pnpm-workspace-state-v1.json", { projects: [box.cwd] });
    const { output, worktree } = await worktrees.work("node_modules/.bin/tool; cat node_modules/.pnpm-*");
    expect(output).toBe(`${worktree.path}/node_modules:${box.cwd}-other\n{"projects":["${worktree.path}"]}`);
  });

  test.for([
    ["lie above the project", (box) => renameSync(join(box.cwd, "node_modules"), join(box.root, "node_modules"))],
    [
      "are a link",
      (box) => {
        renameSync(join(box.cwd, "node_modules"), join(box.root, "store"));
        link(box, join(box.root, "store"), "node_modules");
      },
    ],
  ])("are copied too when the user's %s", async ([, prepare], { box, worktrees }) => {
    project(box);
    prepare(box);
    const { output, result, worktree } = await worktrees.work(`node -p 'require.resolve("dep")'`);
    expect([output, result]).toEqual([join(worktree.path, "node_modules/dep/index.js"), undefined]);
  });

  test("are there for worktreeSetup, and not with copyPackages: false", async ({ box, worktrees }) => {
    project(box);
    const setup = ["sh", "-c", "cp node_modules/dep/index.js node_modules/seen"];
    expect((await worktrees.work("ls node_modules", { setup })).output).toBe("dep\nseen");
    box.configure({ copyPackages: false });
    const prompt = box.model.script(bash("ls"), ({ last }) => last.trim());
    expect((await box.start().delegate({ agent: "implementer", prompt })).details.runs[0].output).toBe("package.json");
  });

  test("hold up a child's commands and reads of them, and neither its first request nor other reads", async ({
    box,
  }) => {
    project(box);
    const go = join(box.root, "go");
    const pi = box.start([], { env: { PATH: slowCopy(box, `until [ -e ${go} ]; do sleep 0.05; done`) } });
    const open = (step) => () => {
      setTimeout(() => box.write(go, ""), 500);
      return step;
    };
    const steps = [call("read", { path: "node_modules/dep/index.js" }), bash("cat node_modules/dep/index.js")];
    const early = call("read", { path: "package.json" });
    const both = { calls: steps.flatMap(({ calls }) => calls) };
    const prompt = box.model.script(early, open(both), ({ results }) => results.join(" "));
    const { details } = await pi.delegate({ agent: "implementer", prompt });
    expect(details.runs[0].output).toBe("{} module.exports = 'dep'; module.exports = 'dep';");
  });

  test("are completed after Pi died while it copied them, and no copy goes on", async ({ box }) => {
    project(box);
    const began = join(box.root, "began");
    const first = box.start([], { env: { PATH: slowCopy(box, `touch ${began}; sleep 600`) } });
    const reading = () => ({
      agent: "implementer",
      session: "s",
      prompt: box.model.script(bash("ls node_modules"), ({ last }) => last.trim()),
    });
    const call = reading();
    first.delegate(call).catch(() => {});
    await until(() => existsSync(began) && box.model.requestsFor(call.prompt).length > 0);
    first.process.kill("SIGKILL");
    await until(() => box.processes().length === 0);
    expect((await box.start(["--continue"]).delegate(reading())).details.runs[0].output).toBe("dep");
  });

  test("fail the call when there is no room, with the name of the setting", async ({ box }) => {
    project(box);
    const pi = box.start([], { env: { PATH: slowCopy(box, "echo 'cp: No space left on device' >&2; exit 1") } });
    const { text } = await pi.delegate({ agent: "implementer", prompt: box.model.script(bash("true")) });
    expect([text, branches(box)]).toEqual([
      expect.stringMatching(/failed:\nThere is no room.*"copyPackages": false/),
      ["main"],
    ]);
  });

  test("do without a file that vanishes or cannot be read", async ({ box, worktrees }) => {
    project(box);
    const said = "cp: cannot stat 'a': No such file or directory\\ncp: cannot access 'b': Permission denied";
    vi.stubEnv("PATH", slowCopy(box, `PATH=${box.env.PATH} cp "$@"; printf "${said}" >&2; exit 1`));
    expect((await worktrees.work("ls node_modules")).output).toBe("dep");
  });

  test("get no hard links from the package managers that the project uses, at any depth", async ({
    box,
    worktrees,
  }) => {
    const settings = "env | grep -E 'import_method|UV_LINK|BUN_INSTALL' | sort";
    project(box);
    expect((await worktrees.work(settings)).output).toBe("");
    box.commit({ "a/pnpm-lock.yaml": "", "b/uv.lock": "", "c/bun.lock": "" });
    const { output, worktree } = await worktrees.work(settings);
    expect(output.split("\n").sort()).toEqual([
      `BUN_INSTALL_CACHE_DIR=${worktree.path}.packages/bun`,
      "UV_LINK_MODE=copy",
      "npm_config_package_import_method=copy",
      "pnpm_config_package_import_method=copy",
    ]);
  });

  test("get none from pnpm either when git ignores its lockfile", async ({ box, worktrees }) => {
    project(box, { ".gitignore": "node_modules/\npnpm-lock.yaml\n", "web/package.json": {} });
    box.write("web/pnpm-lock.yaml", "");
    expect((await worktrees.work("echo $pnpm_config_package_import_method")).output).toBe("copy");
  });

  test("are not begun if they would fill the disk", async ({ box }) => {
    const copy = vi.fn();
    await expect(withRoom(box.root, 2 ** 60, copy)).rejects.toThrow(/MB to spare.*"copyPackages"/);
    expect(copy).not.toHaveBeenCalled();
  });

  test("come from the worktree that a worktree is made from", async ({ box, worktrees }) => {
    project(box);
    const outer = await worktrees.open(box.cwd, { name: "outer" });
    mkdirSync(join(outer.path, "node_modules/added"));
    // Nobody is going to finish a copy that was cut short there.
    box.write(statusFileOf(outer.path), "");
    const inner = await new Worktrees(box.agentDir).open(outer.path, { name: "inner" });
    expect(worktrees.sh(inner, "ls node_modules")).toBe("added\ndep");
  });
});

test("applying a changed manifest says that the user must install", async ({ box }) => {
  project(box);
  const pi = box.start();
  const prompt = box.model.script(bash("echo >> package.json; touch uv.lock other"));
  const [{ id }] = (await pi.delegate({ agent: "implementer", prompt })).details.runs;
  const { text } = await pi.tool("subagent_control", { action: "apply", id });
  expect(text).toContain("package.json, uv.lock changed, and the checkout's packages did not: the user must install");
});
