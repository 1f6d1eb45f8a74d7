import { execFileSync, spawn } from "node:child_process";
import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { Worktrees } from "../../../src/git/worktrees.ts";
import { branches, COMMIT, filesOf, lines, replace, test } from "../fixture.ts";

describe("apply", () => {
  test.for([true, false])(
    "changes nothing when a filter fails (required: %s)",
    async (required, { box, worktrees }) => {
      box.repository({ ".gitattributes": "z.txt filter=f\n", "a.txt": lines(), "z.txt": lines() });
      const { worktree } = await worktrees.work("echo child | tee -a a.txt z.txt");
      box.write("z.txt", lines({ 1: "user" }));
      for (const [key, value] of Object.entries({ clean: "cat", smudge: "false", required }))
        box.git("config", `filter.f.${key}`, String(value));
      const before = filesOf(box.cwd);
      await expect(worktrees.apply(worktree)).rejects.toThrow(/^Nothing was applied.*filter/s);
      expect(filesOf(box.cwd)).toEqual(before);
    },
  );

  test("keeps a file that the user saves while a filter runs", async ({ box, worktrees }) => {
    box.repository({ ".gitattributes": "z.txt filter=f\n", "a.txt": lines(), "z.txt": "z\n" });
    const { worktree } = await worktrees.work("echo child | tee -a a.txt z.txt");
    box.git("config", "filter.f.smudge", `grep -q user a.txt || ${replace("a.txt", "line 1", "user")}; cat`);
    await worktrees.apply(worktree);
    expect(box.read("a.txt")).toBe(`${lines({ 1: "user" })}child\n`);
  });

  test("lands the work of two Pis that apply at once", async ({ box, worktrees }) => {
    box.repository({ "a.txt": lines() });
    const both = [];
    for (const n of [2, 9]) both.push(await worktrees.work(replace("a.txt", `line ${n}`, "child"), { name: `w${n}` }));
    await Promise.all(both.map(({ worktree }) => new Worktrees(box.agentDir).apply(worktree)));
    expect(box.read("a.txt")).toBe(lines({ 2: "child", 9: "child" }));
  });

  test("deletes a file outside a sparse checkout's folders, and undo brings it back", async ({ box, worktrees }) => {
    box.repository({ "in/a": "a\n", "out/b": "b\n" });
    box.git("sparse-checkout", "set", "in");
    const { worktree } = await worktrees.work("git sparse-checkout disable; git rm -q out/b");
    expect([(await worktrees.apply(worktree)).deleted, box.git("status", "--short")]).toEqual([["out/b"], "D  out/b"]);
    await worktrees.undo(worktree);
    expect([box.git("status", "--short"), box.git("ls-files")]).toEqual(["", "in/a\nout/b"]);
  });

  test("commits outside a sparse checkout's folders without writing there", async ({ box, worktrees }) => {
    box.repository({ "in/a": "a\n", "out/b": "b\n" });
    box.git("sparse-checkout", "set", "in");
    const { worktree } = await worktrees.work(`git sparse-checkout disable; echo child > out/b; ${COMMIT} B`);
    await worktrees.apply(worktree, { commit: true });
    expect([box.git("status", "--short"), box.git("show", "HEAD:out/b")]).toEqual(["", "child"]);
    expect(existsSync(join(box.cwd, "out"))).toBe(false);
  });

  test.for([
    ["the commit to merge", () => {}],
    ["a new one, if that is gone", (box, { branch }) => box.git("update-ref", "-d", `refs/${branch}/conflict`)],
  ])("after a conflict and git's clean-up, offers %s", async ([name, prepare], { box, worktrees }) => {
    box.repository();
    const { worktree } = await worktrees.work("echo child > a.txt");
    box.write("a.txt", "user\n");
    const advice = () => worktrees.apply(worktree).catch(({ message }) => /`(.*)`/.exec(message)[1]);
    const first = await advice();
    prepare(box, worktree);
    box.git("gc", "-q", "--prune=now");
    const second = await advice();
    worktrees.sh(worktree, `${name.includes("gone") ? second : first} || { sleep 0.1; echo user child > a.txt; }`);
    await worktrees.apply(worktree);
    expect([box.read("a.txt"), box.git("for-each-ref", "--format=%(refname)")]).toEqual([
      "user child\n",
      "refs/heads/main",
    ]);
  });

  test("untracks 10,000 long paths", async ({ box, worktrees }) => {
    const folder = `build/${"x".repeat(240)}`;
    box.repository(Object.fromEntries(Array.from({ length: 10_000 }, (_, n) => [`${folder}/${n}`, ""])));
    const { worktree } = await worktrees.work(`echo build > .gitignore; git rm -rq --cached build; ${COMMIT} Ignore`);
    expect((await worktrees.apply(worktree, { commit: true })).applied).toEqual([".gitignore"]);
    expect([box.git("ls-files"), readdirSync(join(box.cwd, folder)).length]).toEqual([".gitignore", 10_000]);
  });

  test("lands in a submodule that has extensions.worktreeConfig", async ({ box, worktrees }) => {
    box.repository();
    box.git("clone", "-q", ".", "../lib");
    box.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", join(box.root, "lib"), "vendor");
    box.commit({});
    box.git("-C", "vendor", "config", "extensions.worktreeConfig", "true");
    const worktree = await worktrees.open(join(box.cwd, "vendor"), { name: "work" });
    worktrees.sh(worktree, "echo child >> a.txt");
    await worktrees.apply(worktree);
    expect([readdirSync(join(box.cwd, "vendor")), box.read("vendor/a.txt")]).toEqual([[".git", "a.txt"], "a\nchild\n"]);
    expect((await worktrees.work("echo other >> vendor/a.txt")).result.summary).toContain("vendor/a.txt");
  });

  test("keeps a private file private, an empty folder there, and a name that is not UTF-8", async ({
    box,
    worktrees,
  }) => {
    box.repository({ "a.txt": "a\n", "old/x": "x" });
    chmodSync(join(box.cwd, "a.txt"), 0o600);
    mkdirSync(join(box.cwd, "empty"));
    const { worktree } = await worktrees.work(`echo b >> a.txt; rm -r old; echo x > "$(printf 'caf\\351')"`);
    await worktrees.apply(worktree);
    expect(statSync(join(box.cwd, "a.txt")).mode & 0o777).toBe(0o600);
    expect(readdirSync(box.cwd, "latin1")).toEqual([".git", "a.txt", "café", "empty"]);
  });

  test("writes files by the attributes that come with them", async ({ box, worktrees }) => {
    box.repository();
    const { worktree } = await worktrees.work("echo '*.bat eol=crlf' > .gitattributes; echo x > a.bat");
    await worktrees.apply(worktree);
    expect(box.read("a.bat")).toBe("x\r\n");
  });

  test("is not held up by a dead Pi whose process id another program has", async ({ box, worktrees }) => {
    box.repository();
    const { worktree } = await worktrees.work("echo b > b");
    const other = spawn("sleep", ["60"], { env: box.env });
    const own = worktrees.holds.take(worktree).hold;
    execFileSync("mv", [own, own.replace(`hold-${process.pid}-`, `hold-${other.pid}-`)]);
    await worktrees.apply(worktree);
    expect(readFileSync(join(box.cwd, "b"), "utf8")).toBe("b\n");
  });
});

describe("the branches that a child made", () => {
  const MAKING = `git checkout -qb backup; git checkout -q -; git checkout -qb spike; touch s; ${COMMIT} Spike
    git checkout -q -; git switch -qc feature; touch f; ${COMMIT} Feature`;

  test("go with discard, into the trash, and the user's stay", async ({ box, worktrees }) => {
    box.repository();
    box.git("branch", "earlier");
    const worktree = await worktrees.open(box.cwd, { name: "work" });
    worktrees.sh(worktree, `git checkout -q earlier; git checkout -q -; ${MAKING}`);
    box.git("branch", "meanwhile", worktree.branch);
    await worktrees.close(worktree);
    box.git("branch", "kept", worktree.branch);
    const { removedBranches, otherBranches, trashed } = await worktrees.discard(worktree);
    expect([removedBranches, otherBranches]).toEqual([["backup", "feature", "spike"], []]);
    expect(branches(box)).toEqual(["earlier", "kept", "main", "meanwhile"]);
    box.git("fetch", "-q", trashed.bundle, "spike:back");
    expect(box.git("log", "-1", "--format=%s", "back")).toBe("Spike");
  });

  test("go with apply if all their work has landed", async ({ box, worktrees }) => {
    box.repository();
    const { otherBranches } = await worktrees.apply((await worktrees.work(MAKING)).worktree);
    expect([otherBranches, branches(box)]).toEqual([["spike"], ["main", "spike"]]);
  });

  test("stay once the user has taken them over", async ({ box, worktrees }) => {
    box.repository();
    const { worktree } = await worktrees.work(MAKING);
    box.git("checkout", "-q", "spike");
    box.commit({ mine: "" });
    box.git("checkout", "-q", "feature");
    expect((await worktrees.discard(worktree)).removedBranches).toEqual(["backup"]);
  });
});
