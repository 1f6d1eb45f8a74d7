import { execFileSync, spawnSync } from "node:child_process";
import { chmodSync, existsSync, readdirSync, renameSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, vi } from "vitest";
import { branches, COMMIT, test } from "./fixture.ts";

const has = (program) => !spawnSync(program, ["--version"]).error;
const script = (box, path, text) => chmodSync(box.write(path, `#!/bin/sh\n${text}\n`), 0o755);

describe("a new worktree", () => {
  test("lies outside the project, and finds the root's packages and programs", async ({ box, worktrees }) => {
    box.repository({ ".gitignore": "node_modules/\n", "package.json": {} });
    box.write("node_modules/dep/index.js", "module.exports = 7;");
    script(box, "node_modules/.bin/tool", "echo tool");
    const { worktree, output, result } = await worktrees.work(`node -p 'require("dep")'; node_modules/.bin/tool`);
    expect([output, result]).toEqual(["7\ntool", undefined]);
    expect(worktree.path.startsWith(join(box.agentDir, "worktrees"))).toBe(true);
    expect(readdirSync(box.cwd)).toEqual([".git", ".gitignore", "node_modules", "package.json"]);
    expect(box.files(join(box.cwd, "node_modules"), /tool|index/)).toHaveLength(2);
  });

  test("runs pnpm's programs, those of the workspace from its own copy", async ({ box, worktrees }) => {
    box.repository({ ".gitignore": "node_modules/\n", "app/package.json": {}, "cli/bin.sh": "echo user" });
    box.write("node_modules/.pnpm/dep@1/bin.sh", "echo dep");
    const shim = (code) => `basedir=$(dirname "$0")\nexec sh "$basedir/../../../${code}" "$@"`;
    script(box, "app/node_modules/.bin/dep", shim("node_modules/.pnpm/dep@1/bin.sh"));
    script(box, "app/node_modules/.bin/cli", shim("cli/bin.sh"));
    const { output } = await worktrees.work("echo 'echo child' > cli/bin.sh; cd app/node_modules; .bin/dep; .bin/cli");
    expect(output).toBe("dep\nchild");
  });

  test("has Windows' programs as files that find their code", async ({ box, worktrees }) => {
    box.repository({ ".gitignore": "node_modules/\n", "package.json": {} });
    box.write("node_modules/dep/bin.js", "");
    box.write("node_modules/.bin/dep.cmd", '"%_prog%" "%dp0%\\..\\dep\\bin.js" %*');
    box.write("node_modules/.bin/dep.ps1", '& "node$exe" "$basedir/../dep/bin.js" $args');
    const list = "find . -type f | sort | xargs awk 1; ls ../../../node_modules/dep";
    expect((await worktrees.work(`cd node_modules/.bin; ${list}`)).output.split("\n")).toEqual([
      '"%_prog%" "%dp0%\\..\\..\\..\\node_modules\\dep\\bin.js" %*',
      '& "node$exe" "$basedir/../../../node_modules/dep/bin.js" $args',
      "bin.js",
    ]);
  });

  test.for([
    ["what the user sees", () => ({})],
    ["a commit", (box) => ({ commit: box.git("rev-parse", "HEAD") })],
  ])("has ignored and untracked hooks and gates when it starts from %s", async ([, options], { box, worktrees }) => {
    box.repository();
    box.write(".husky/_/.gitignore", "*");
    script(box, ".husky/_/pre-commit", "echo refused; exit 1");
    box.write(".pi/extensions/my gate.ts", "gate");
    box.git("config", "core.hooksPath", ".husky/_");
    const commit = "git commit --allow-empty -m x 2>&1 || cat .pi/*/*; git status --short";
    expect(await worktrees.work(commit, options(box))).toMatchObject({ output: "refused\ngate", result: undefined });
  });

  test("has the ignored files that .worktreeinclude lists", async ({ box, worktrees }) => {
    box.repository({ ".gitignore": ".env*\nconf/\n", ".worktreeinclude": "# Local\n.env*\n!.env.prod\nconf/*.json\n" });
    for (const file of [".env", ".env.prod", "app/.env", "conf/a.json", "conf/b.key"]) box.write(file, file);
    const { output, result } = await worktrees.work("find . -type f ! -name '.git*' | LC_ALL=C sort");
    expect([output.split("\n"), result]).toEqual([
      ["./.env", "./.worktreeinclude", "./app/.env", "./conf/a.json"],
      undefined,
    ]);
  });

  test("leaves out and names untracked repositories and large files", async ({ box, worktrees }) => {
    box.repository();
    box.write("fresh/x.txt", "x");
    box.git("init", "-q", "fresh");
    box.write("big [1].bin", Buffer.alloc(50 * 1024 * 1024 + 1));
    box.write("small.txt", "s");
    const { worktree, output } = await worktrees.work("ls");
    expect([output, worktree.leftOut]).toEqual(["a.txt\nsmall.txt", ["big [1].bin", "fresh/"]]);
  });

  test("leaves out and names what cannot be read", async ({ box, worktrees }) => {
    box.repository();
    for (const file of ["secret.txt", "closed/x", "open.txt"]) box.write(file, "x");
    for (const path of ["secret.txt", "closed"]) chmodSync(join(box.cwd, path), 0);
    if (process.getuid() === 0) {
      // Root reads everything, unless git runs without that right.
      const git = execFileSync("which", ["git"], { encoding: "utf8" }).trim();
      script(box, "../bin/git", `exec setpriv --bounding-set=-dac_override,-dac_read_search ${git} "$@"`);
      vi.stubEnv("PATH", `${box.root}/bin:${box.env.PATH}`);
    }
    const { worktree, output } = await worktrees.work("ls");
    chmodSync(join(box.cwd, "closed"), 0o700);
    expect([output, worktree.leftOut]).toEqual(["a.txt\nopen.txt", ["closed/", "secret.txt"]]);
  });

  test.runIf(has("git-crypt"))(
    "has git-crypt's files in the clear, and applies to them",
    async ({ box, worktrees }) => {
      box.repository();
      box.git("crypt", "init");
      box.commit({ ".gitattributes": "*.key filter=git-crypt diff=git-crypt\n", "a.key": "one\n" });
      const { worktree, output } = await worktrees.work(`cat a.key; echo two >> a.key; ${COMMIT} Two`);
      expect([output, box.git("cat-file", "blob", `${worktree.branch}:a.key`)]).toEqual([
        "one",
        expect.stringContaining("GITCRYPT"),
      ]);
      await worktrees.apply(worktree);
      expect([box.read("a.key"), existsSync(join(box.cwd, ".git/git-crypt/keys/default"))]).toEqual([
        "one\ntwo\n",
        true,
      ]);
    },
  );

  test.runIf(has("python3")).for([
    ["a path file", "src/pkg", "_pkg.pth", (root) => `${root}/src\n`],
    ["an import hook", "pkg", "__editable___pkg_finder.py", (root) => `MAPPING = {'pkg': '${root}/pkg'}\n`],
    ["a renamed folder", "lib", "__editable___pkg_finder.py", (root) => `MAPPING = {'pkg': '${root}/lib'}\n`],
  ])("has Python import its own code, for an install by %s", async ([, folder, file, text], { box, worktrees }) => {
    box.repository({ [`${folder}/__init__.py`]: "who = 'user'\n", ".gitignore": "__pycache__/\n" });
    const venv = join(box.root, "env");
    execFileSync("python3", ["-m", "venv", "--without-pip", venv]);
    box.write(join(box.files(join(venv, "lib"), /site-packages$/)[0], file), text(box.cwd));
    vi.stubEnv("VIRTUAL_ENV", venv);
    const python = `${venv}/bin/python -c 'import pkg; print(pkg.who)'`;
    const { output, result } = await worktrees.work(`echo "who = 'child'" > ${folder}/__init__.py; cd /; ${python}`);
    expect([output, result.summary]).toEqual(["child", expect.stringMatching(/1 file changed[^\n]*$/)]);
  });

  test("does not wait for a job that the set-up command leaves behind", async ({ box, worktrees }) => {
    box.repository();
    const { output } = await worktrees.work("echo ready", { setup: ["sh", "-c", "sleep 600 & echo started"] });
    expect([output, branches(box)]).toEqual(["ready", ["main"]]);
  });
});

test("a copied link leads into the worktree, and its target comes along", async ({ box, worktrees }) => {
  box.repository({ ".gitignore": ".env*\n", ".worktreeinclude": ".env\n" });
  symlinkSync(box.write(".env.local", "user\n"), join(box.cwd, ".env"));
  const { output, result } = await worktrees.work("cat .env; echo child > .env");
  expect([output, box.read(".env.local"), result.summary]).toEqual([
    "user",
    "user\n",
    "Only in the worktree: .env.local",
  ]);
});

test("a package that the root's scripts name by path is there, also after the project has moved", async ({
  box,
  worktrees,
}) => {
  box.repository({
    ".gitignore": "node_modules/\n",
    "package.json": { scripts: { test: "node node_modules/@a/tool/bin.js" } },
  });
  box.write("node_modules/@a/tool/bin.js", "console.log(require('indirect'))");
  box.write("node_modules/indirect/index.js", "module.exports = 'ran'");
  const script = "node node_modules/@a/tool/bin.js; node -p 'require(`indirect`)'; touch work";
  const { worktree, output } = await worktrees.work(script);
  renameSync(box.cwd, join(box.root, "moved"));
  const continued = await worktrees.open(join(box.root, "moved"), { name: "work", branch: worktree.branch });
  expect([output, worktrees.sh(continued, script)]).toEqual(["ran\nran", "ran\nran"]);
});
