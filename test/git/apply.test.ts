import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, readdirSync, readFileSync, renameSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { Worktrees } from "../../src/git/worktrees.ts";
import { branches, COMMIT, test } from "./fixture.ts";

const LINES = "1\n2\n3\n4\n5\n6\n";
const index = (box) => readFileSync(join(box.cwd, ".git/index"), "hex");

describe("apply", () => {
  test("merges changes three lines apart, leaves the index alone, and removes the worktree", async ({
    box,
    worktrees,
  }) => {
    box.repository({ "a.txt": LINES, "gone.txt": "x\n", "old name": LINES.repeat(3), "dir/x": "x" });
    const edit = "sed -i.bak s/2/child/ a.txt; rm a.txt.bak gone.txt; echo 7 >> 'old name'; rm -r dir; echo f > dir";
    const { worktree } = await worktrees.work(`${edit}; printf '\\0' > é.sh; chmod +x é.sh`);
    box.write("a.txt", LINES.replace("5", "user"));
    box.git("mv", "old name", "new name");
    const before = index(box);
    const { applied } = await worktrees.apply(worktree);
    expect(applied).toEqual(["a.txt", "dir", "dir/x", "gone.txt", "new name", "é.sh"]);
    expect([box.read("a.txt"), box.read("new name")]).toEqual(["1\nchild\n3\n4\nuser\n6\n", `${LINES.repeat(3)}7\n`]);
    expect([statSync(join(box.cwd, "é.sh")).mode & 0o100, index(box)]).toEqual([0o100, before]);
    expect([branches(box), existsSync(worktree.path), await worktrees.list(box.cwd)]).toEqual([["main"], false, []]);
    await expect(worktrees.apply(worktree)).rejects.toThrow("applied or removed already");
  });

  test("changes nothing on a conflict, and the step that it names leads to success", async ({ box, worktrees }) => {
    box.repository({ "a.txt": LINES });
    const { worktree } = await worktrees.work("echo child > a.txt; echo b > b.txt");
    box.write("a.txt", "user\n");
    const { message } = await worktrees.apply(worktree).catch((error) => error);
    expect([message, box.git("status", "--short")]).toEqual([expect.stringContaining("in: a.txt. Run"), " M a.txt"]);
    worktrees.sh(worktree, `${/`(.*)`/.exec(message)[1]} || { sleep 0.1; echo both > a.txt; }`);
    await worktrees.apply(worktree);
    expect([box.read("a.txt"), box.read("b.txt")]).toEqual(["both\n", "b\n"]);
  });

  test.for([
    ["an ignored file", "x.log", "echo c > x.log; git add -f x.log"],
    ["an ignored file where a folder goes", "x.log", "mkdir x.log; echo c > x.log/c; git add -f x.log"],
    ["an ignored file in a folder that becomes a file", "dir/x.log", "rm -r dir; echo c > dir"],
    ["an edit that git was told to overlook", "dir/x", "echo c > dir/x", "--skip-worktree"],
  ])("does not overwrite %s", async ([, file, command, flag], { box, worktrees }) => {
    box.repository({ ".gitignore": "*.log\n", "dir/x": "x" });
    const { worktree } = await worktrees.work(`echo b > b.txt; ${command}`);
    if (flag) box.git("update-index", flag, file);
    box.write(file, "mine");
    await expect(worktrees.apply(worktree)).rejects.toThrow(file);
    expect([box.read(file), existsSync(join(box.cwd, "b.txt"))]).toEqual(["mine", false]);
  });

  test("does not undo the user's uncommitted work when the child dropped it", async ({ box, worktrees }) => {
    box.repository();
    box.write("a.txt", "uncommitted\n");
    const { worktree } = await worktrees.work("git reset -q --hard main; echo b > b.txt");
    await worktrees.apply(worktree);
    expect([box.read("a.txt"), box.read("b.txt")]).toEqual(["uncommitted\n", "b\n"]);
  });

  test("writes a file outside a sparse checkout's folders", async ({ box, worktrees }) => {
    box.repository({ "in/a": "a\n", "out/b": "b\n" });
    box.git("sparse-checkout", "set", "in");
    const { worktree } = await worktrees.work("mkdir out; echo child | tee out/b > out/c");
    await worktrees.apply(worktree);
    expect([box.read("out/b"), box.read("out/c")]).toEqual(["child\n", "child\n"]);
  });

  test("keeps a worktree whose submodule has changes, and discard saves those", async ({ box, worktrees }) => {
    box.repository({ "lib.txt": "lib\n" });
    box.git("clone", "-q", ".", "../lib");
    box.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", join(box.root, "lib"), "vendor");
    box.commit({});
    const { worktree } = await worktrees.work("echo b > b.txt; echo changed > vendor/lib.txt");
    expect(await worktrees.apply(worktree)).toMatchObject({
      applied: ["b.txt"],
      notRemoved: expect.stringContaining("vendor"),
    });
    const { trashed } = await worktrees.discard(worktree);
    expect([box.read(join(trashed.folder, "files/vendor/lib.txt")), box.read("vendor/lib.txt")]).toEqual([
      "changed\n",
      "lib\n",
    ]);
    expect(box.git("-C", "vendor", "worktree", "list").split("\n")).toHaveLength(1);
  });
});

describe("discard", () => {
  test("leaves commits and uncommitted work in a bundle that outlasts git's clean-up", async ({ box, worktrees }) => {
    box.repository();
    box.write("dirty", "x");
    const { worktree } = await worktrees.work(`echo b > b; ${COMMIT} B; echo c > c`);
    const { trashed } = await worktrees.discard(worktree);
    box.git("gc", "-q", "--prune=now");
    box.git("fetch", "-q", trashed.bundle, `${worktree.branch}:back`);
    expect([box.git("show", "back:b", "back:c"), box.git("status", "--short")]).toEqual(["b\nc", "?? dirty"]);
  });

  test("refuses a worktree that is open, and leaves one that is locked", async ({ box, worktrees }) => {
    box.repository();
    const open = await worktrees.open(box.cwd, { name: "work" });
    const [listed] = await worktrees.list(box.cwd);
    await expect(worktrees.discard(listed)).rejects.toThrow("is in use");
    box.git("worktree", "lock", open.path);
    expect([(await worktrees.discard(open)).notRemoved, existsSync(open.path)]).toEqual([
      expect.stringContaining("locked"),
      true,
    ]);
  });

  test("is not needed for an unchanged worktree that was opened twice and closed once", async ({ box, worktrees }) => {
    box.repository();
    await worktrees.open(box.cwd, { name: "work" });
    expect([(await worktrees.work("true")).result, branches(box)]).toEqual([undefined, ["main"]]);
  });

  test("never lets git delete a folder that has links in it", async ({ box, worktrees }) => {
    box.repository();
    box.write("../outside/index.js", "dep");
    const { worktree } = await worktrees.work(`ln -s ${box.root}/outside link`);
    const spy = `#!/bin/sh\ncase "$*" in *"worktree remove"*) ls ${worktree.path} > ${box.root}/seen;; esac\nPATH=${box.env.PATH} exec git "$@"`;
    chmodSync(box.write("../bin/git", spy), 0o755);
    process.env.PATH = `${box.root}/bin:${box.env.PATH}`;
    await worktrees.discard(worktree);
    expect([box.read("../seen"), box.read("../outside/index.js")]).toEqual(["", "dep"]);
  });
});

describe("a worktree that is already there", () => {
  /** As the first release left it, for `open(cwd, { name: "old", key: "k" })`. */
  async function firstRelease(box) {
    const { createHash } = await import("node:crypto");
    const base = box.repository({ "a.txt": "a\n", ".gitignore": ".pi/\n*.key\n" });
    const slug = `old-${createHash("sha256")
      .update(JSON.stringify([box.cwd, "old", "k"]))
      .digest("hex")
      .slice(0, 8)}`;
    const path = join(box.cwd, ".pi/worktrees", slug);
    box.write(".pi/worktrees/.gitignore", "*\n");
    box.git("worktree", "add", "-qb", `subagent/${slug}`, path);
    for (const root of [box.cwd, path]) box.write(join(root, ".pi/settings.json"), {});
    for (const file of ["one", "sign.key"]) box.write(join(path, file), "1\n");
    box.git("-C", path, "add", ".");
    box.git("-C", path, "commit", "-qm", "One");
    const record = { base, ignored: [".pi/settings.json"], reported: box.git("rev-parse", `subagent/${slug}`) };
    box.write(`.git/worktrees/${slug}/subagent.json`, record);
    return path;
  }

  test("from the first release is continued, listed and applied", async ({ box, worktrees }) => {
    const path = await firstRelease(box);
    const { output, result } = await worktrees.work("cat one; echo 2 > two", { name: "old", key: "k", label: "New" });
    expect([output, result.path, result.applyNew]).toEqual(["1", path, expect.any(String)]);
    expect(result.summary).toMatch(/2 files changed.*\nOnly in the worktree: sign.key$/);
    const [listed] = await worktrees.list(box.cwd);
    expect((await worktrees.apply(listed)).trashed.files).toEqual(["sign.key"]);
    expect([box.read("one") + box.read("two"), existsSync(path)]).toEqual(["1\n2\n", false]);
  });

  test("is found and applied after the project has moved", async ({ box, worktrees }) => {
    await firstRelease(box);
    await worktrees.work("echo 2 > two");
    const moved = join(box.root, "moved");
    renameSync(box.cwd, moved);
    const later = new Worktrees(box.agentDir);
    for (const worktree of await later.list(moved)) expect((await later.apply(worktree)).notRemoved).toBeUndefined();
    expect(box.read(join(moved, "one")) + box.read(join(moved, "two"))).toBe("1\n2\n");
  });
});

describe("apply keeps what is the user's", () => {
  test("a file that the child only took out of git", async ({ box, worktrees }) => {
    box.repository();
    box.write(".env", "SECRET=1\n");
    const { worktree } = await worktrees.work(`echo .env > .gitignore; git rm -q --cached .env; ${COMMIT} Ignore`);
    expect([(await worktrees.apply(worktree)).applied, box.read(".env")]).toEqual([[".gitignore"], "SECRET=1\n"]);
  });

  test("a link that the child only took out of git, and not a folder that it replaced by one", async ({
    box,
    worktrees,
  }) => {
    symlinkSync("other", join(box.cwd, "link"));
    box.repository({ "lib/a": "a\n", "other/b": "" });
    const { worktree } = await worktrees.work(
      "echo link > .gitignore; git rm -q --cached link; git mv lib src; ln -s src lib",
    );
    expect((await worktrees.apply(worktree)).applied).toEqual([".gitignore", "lib", "lib/a", "src/a"]);
    expect([box.read("lib/a"), box.read("link/b")]).toEqual(["a\n", ""]);
  });

  test("a file whose conflict the child left open, which can still be discarded", async ({ box, worktrees }) => {
    box.repository();
    const { worktree } = await worktrees.work("echo child > a.txt");
    box.write("a.txt", "user\n");
    const { message } = await worktrees.apply(worktree).catch((error) => error);
    const { result } = await worktrees.work(`${/`(.*)`/.exec(message)[1]} || true`);
    expect(result.summary).toContain("Conflicts are not resolved in: a.txt.");
    for (const step of ["true", "git add -A", "git commit -qm Merge"]) {
      worktrees.sh(worktree, step);
      await expect(worktrees.apply(worktree)).rejects.toThrow("Conflicts are not resolved in: a.txt.");
    }
    expect([box.read("a.txt"), (await worktrees.discard(worktree)).notRemoved]).toEqual(["user\n", undefined]);
  });

  test.for(["--assume-unchanged", "--skip-worktree"])("an edit hidden by %s", async (mark, { box, worktrees }) => {
    box.repository({ "a.txt": LINES });
    box.git("update-index", mark, "a.txt");
    box.write("a.txt", LINES.replace("1", "user"));
    const { worktree, output } = await worktrees.work("head -1 a.txt; echo child >> a.txt");
    await worktrees.apply(worktree);
    expect([output, box.read("a.txt")]).toEqual(["user", `${LINES.replace("1", "user")}child\n`]);
    expect(box.git("status", "--short")).toBe("");
  });

  test("what a filter strips from a file, on both sides", async ({ box, worktrees }) => {
    box.repository({ ".gitattributes": "*.nb filter=strip\n", "a.nb": LINES });
    box.git("config", "filter.strip.clean", "sed /^OUT/d");
    box.write("a.nb", `OUT user\n${LINES}`);
    expect((await worktrees.work("true")).result).toBeUndefined();
    expect((await worktrees.work("echo OUT child >> a.nb")).result.summary).toBe("Only in the worktree: a.nb");
    const { originals, trashed } = await worktrees.apply((await worktrees.work("echo 7 >> a.nb")).worktree);
    expect([box.read("a.nb"), box.read(join(originals, "a.nb")), box.read(join(trashed.folder, "files/a.nb"))]).toEqual(
      [`${LINES}7\n`, `OUT user\n${LINES}`, `${LINES}OUT child\n7\n`],
    );
  });

  test("another branch that the child looked at, or built on", async ({ box, worktrees }) => {
    box.repository();
    box.git("checkout", "-qb", "experiment");
    const experiment = box.commit({ "a.txt": "unfinished\n" });
    box.git("checkout", "-q", "main");
    expect((await worktrees.work("git checkout -q experiment")).result).toBeUndefined();
    expect((await worktrees.work("git checkout -qb copy; git pull -q --ff-only . experiment")).result).toBeUndefined();
    const { worktree } = await worktrees.work("git checkout -q experiment; echo b > b.txt");
    expect((await worktrees.apply(worktree)).applied).toEqual(["b.txt"]);
    expect([box.read("a.txt"), box.git("rev-parse", "experiment")]).toEqual(["a\n", experiment]);
    const merging = await worktrees.work("git checkout -qb joined; git merge -q experiment", { name: "merging" });
    expect((await worktrees.apply(merging.worktree)).applied).toEqual(["a.txt"]);
  });

  test("a clone that took the place of the project", async ({ box, worktrees }) => {
    box.repository();
    await worktrees.work("echo child > a.txt");
    const old = join(box.root, "old");
    renameSync(box.cwd, old);
    execFileSync("git", ["clone", "-q", old, box.cwd], { env: box.env });
    const { notRemoved } = await worktrees.apply((await worktrees.list(old))[0]);
    expect([box.read("a.txt"), box.read("../old/a.txt"), notRemoved]).toEqual(["a\n", "child\n", undefined]);
  });
});

test("an ignored file whose name is not UTF-8 goes to the trash", async ({ box, worktrees }) => {
  box.repository({ ".gitignore": "*.log\n" });
  const { worktree } = await worktrees.work(`echo x > "$(printf 'caf\\351.log')"`);
  const { trashed, notRemoved } = await worktrees.discard(worktree);
  const names = readdirSync(join(trashed.folder, "files"), "latin1");
  expect([notRemoved, names, branches(box)]).toEqual([undefined, expect.arrayContaining(["café.log"]), ["main"]]);
});
