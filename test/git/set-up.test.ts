import { execFileSync, spawnSync } from "node:child_process";
import { chmodSync, existsSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, vi } from "vitest";
import { branches, COMMIT, test } from "./fixture.ts";

const has = (program) => !spawnSync(program, ["--version"]).error;
const script = (box, path, text) => chmodSync(box.write(path, `#!/bin/sh\n${text}\n`), 0o755);

describe("a new worktree", () => {
  test("lies outside the project", async ({ box, worktrees }) => {
    box.repository();
    const { worktree } = await worktrees.work("true");
    expect([worktree.path.startsWith(join(box.agentDir, "worktrees")), readdirSync(box.cwd)]).toEqual([
      true,
      [".git", "a.txt"],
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

  test.runIf(has("git-lfs"))("has the pointer of an LFS object that cannot be fetched", async ({ box, worktrees }) => {
    box.repository();
    box.git("lfs", "install", "--local");
    box.git("lfs", "track", "*.bin");
    box.commit({ "gone.bin": "gone" });
    box.git("remote", "add", "origin", join(box.root, "nowhere"));
    rmSync(join(box.cwd, ".git/lfs/objects"), { recursive: true });
    box.write("gone.bin", `${box.git("show", "HEAD:gone.bin")}\n`);
    box.commit({ "here.bin": "here" });
    const { worktree, output } = await worktrees.work("cat here.bin; head -c 7 gone.bin");
    expect([output, worktree.leftOut]).toEqual(["hereversion", ["gone.bin (LFS)"]]);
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
