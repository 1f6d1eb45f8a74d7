import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { branches, COMMIT, test } from "./fixture.ts";

describe("closing a worktree", () => {
  test.for([
    ["an edit to a copied file", "echo mine > .pi/prompts/review.md", ".pi/prompts/review.md"],
    ["a file beside copied ones", "echo mine > .pi/prompts/new.md", ".pi/prompts/new.md"],
    ["a file in a folder of the set-up's", "echo mine > out/new", "out/new"],
    [
      "an edit that keeps size and date",
      "cp -p out/old /$TMPDIR/t; echo mine > out/old; touch -r $TMPDIR/t out/old",
      "out/old",
    ],
    ["an edit that git was told to overlook", "git update-index --assume-unchanged a.txt; echo mine > a.txt", "a.txt"],
  ])("keeps %s, and discard puts it in the trash", async ([, command, file], { box, worktrees }) => {
    box.repository({ ".gitignore": ".pi/\nout/\n", "a.txt": "a\n" });
    for (const name of ["review", "other"]) box.write(`.pi/prompts/${name}.md`, "user\n");
    const setup = ["sh", "-c", "mkdir out; echo made | tee out/old > out/other"];
    const { worktree, result } = await worktrees.work(command, { setup });
    expect(result.summary).toBe(`Only in the worktree: ${file}`);
    const { trashed } = await worktrees.discard(worktree);
    expect([trashed.files, box.read(join(trashed.folder, "files", file))]).toEqual([[file], "mine\n"]);
    expect([box.read(".pi/prompts/review.md"), branches(box)]).toEqual(["user\n", ["main"]]);
  });

  test("removes one that has nothing new but caches and touched copies", async ({ box, worktrees }) => {
    box.repository({ ".gitignore": ".pi/\nnode_modules/\n*.pyc\ntarget/\n" });
    box.write(".pi/settings.json", {});
    const caches =
      "mkdir -p node_modules a/__pycache__ target; touch node_modules/x a/__pycache__/x.pyc target/CACHEDIR.TAG";
    const { worktree, result } = await worktrees.work(`${caches}; touch .pi/settings.json`);
    expect([result, existsSync(worktree.path), branches(box)]).toEqual([undefined, false, ["main"]]);
  });

  test("gives a branch to a commit that was left on a detached HEAD", async ({ box, worktrees }) => {
    box.repository();
    const { worktree, result } = await worktrees.work(
      `git checkout -q --detach; echo b > b; ${COMMIT} B; git checkout -q -`,
    );
    const [, side] = /^Other commits of its own are on: (\S+)$/.exec(result.summary);
    expect((await worktrees.apply(worktree)).otherBranches).toEqual([side]);
    expect(box.git("show", `${side}:b`)).toBe("b");
  });

  test("names the branch that the child gave such a commit", async ({ box, worktrees }) => {
    box.repository();
    const leaving = `git checkout -q --detach; touch b; ${COMMIT} B; git checkout -qb mine; git checkout -q @{-2}`;
    expect((await worktrees.work(leaving)).result.summary).toBe("Other commits of its own are on: mine");
  });

  test("never commits on a branch of the user's that the child checked out", async ({ box, worktrees }) => {
    const start = box.repository();
    box.git("branch", "feature");
    box.write("a.txt", "uncommitted\n");
    const { worktree } = await worktrees.work("git checkout -q feature; echo b > b");
    await worktrees.apply(worktree);
    expect([box.git("rev-parse", "feature"), box.read("a.txt"), box.read("b")]).toEqual([
      start,
      "uncommitted\n",
      "b\n",
    ]);
  });

  test.for([
    ["without a commit", "true"],
    ["with a commit", `(cd app; ${COMMIT} Init)`],
    ["that the child committed", `(cd app; ${COMMIT} Init); ${COMMIT} App`],
    ["with another inside", "git init -q app/src"],
  ])("takes the files of a scaffolded repository %s", async ([, more], { box, worktrees }) => {
    box.repository();
    const { worktree, result } = await worktrees.work(`git init -q app; mkdir app/src; echo m > app/src/main; ${more}`);
    expect(result.summary).toMatch(/app\/src\/main \| 1 \+.*Only in the worktree: .*app\/\.git/s);
    const { trashed } = await worktrees.apply(worktree);
    expect([box.read("app/src/main"), existsSync(join(trashed.folder, "files/app/.git/HEAD"))]).toEqual(["m\n", true]);
  });

  test("reaches no other repository when the folder was deleted, and keeps earlier commits", async ({
    box,
    worktrees,
  }) => {
    box.repository();
    box.git("init", "-q", box.home);
    const worktree = await worktrees.open(box.cwd, { name: "work" });
    worktrees.sh(worktree, `echo b > b; ${COMMIT} B`);
    rmSync(join(box.agentDir, "worktrees"), { recursive: true });
    box.write(join(worktree.path, "late"), "late");
    expect(() => worktrees.sh(worktree, `${COMMIT} Late`)).toThrow("not a git repository");
    expect(await worktrees.close(worktree)).toMatchObject({
      damaged: true,
      summary: expect.stringContaining("b | 1 +"),
    });
    expect(box.git("-C", box.home, "ls-files")).toBe("");
    const { trashed } = await worktrees.discard(worktree);
    expect([box.read(join(trashed.folder, "files/late")), existsSync(trashed.bundle)]).toEqual(["late", true]);
  });
});

test("a result names the user's branch that the child committed on", async ({ box, worktrees }) => {
  box.repository();
  box.git("branch", "release");
  const { result } = await worktrees.work(`git checkout -q release; echo b > a.txt; ${COMMIT} Fix`);
  expect(result.summary).toContain("It committed on the branch release");
});
