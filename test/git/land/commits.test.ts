import { chmodSync, existsSync } from "node:fs";
import { describe, expect, vi } from "vitest";
import { branches, COMMIT, filesOf, lines, replace, test } from "../fixture.ts";

const log = (box) => box.git("log", "--format=%s", "main").split("\n");
const hook = (box, name, script) => chmodSync(box.write(`.git/hooks/${name}`, `#!/bin/sh\n${script}\n`), 0o755);
/** The user's staged and unstaged lines, and their untracked files. */
const pending = (box) => [
  ...[["--cached"], []].map((flags) => box.git("diff", "-U0", ...flags).match(/^[-+](?![-+]).*/gm)),
  box.git("ls-files", "--others"),
];

function dirtyCheckout(box) {
  box.repository({ "a.txt": lines(), "b.txt": "b\n" });
  box.write("a.txt", lines({ 2: "staged" }));
  box.git("add", "a.txt");
  box.write("a.txt", `${lines({ 2: "staged" })}unstaged\n`);
  box.write("notes.txt", "untracked\n");
}

describe("apply with commit", () => {
  const EDIT = replace("a.txt", "line 7", "child");

  test("keeps the very commits in a clean checkout, and runs the post-merge hook", async ({ box, worktrees }) => {
    const start = box.repository();
    hook(box, "post-merge", "git rev-parse ORIG_HEAD > ../merged");
    const { worktree, output } = await worktrees.work(
      `touch b; ${COMMIT} B; rm a.txt; ${COMMIT} A; git rev-parse HEAD`,
    );
    const { commits, committedOn, deleted } = await worktrees.apply(worktree, { commit: true });
    expect([commits.map(({ subject }) => subject), committedOn, deleted]).toEqual([["B", "A"], "main", ["a.txt"]]);
    expect([box.git("rev-parse", "HEAD"), box.git("status", "--short"), branches(box)]).toEqual([output, "", ["main"]]);
    expect(box.read("../merged").trim()).toBe(start);
  });

  test.for([
    ["commits", `${EDIT}; ${COMMIT} One; echo c > c; ${COMMIT} Two`, ["Two", "One"]],
    [
      "edits beside the user's lines",
      `${replace("a.txt", "line 3", "child")}; echo more >> a.txt; ${COMMIT} One`,
      ["One"],
    ],
    ["squashes over the user's work", `${EDIT}; git reset -q --soft main; ${COMMIT} One`, ["One"]],
    [
      "commits the user's work after its own",
      `git reset -q main; echo child > c; git add c; git commit -qm One; ${COMMIT} Two`,
      ["One\n\nTwo"],
    ],
    ["amends the user's work", `${EDIT}; git commit -qa --amend -m One`, ["One"]],
    ["leaves changes uncommitted", `${EDIT}; ${COMMIT} One; echo c > c`, ["Rest", "One"]],
  ])(
    "leaves the user's changes out, and as they are, when the child %s",
    async ([, command, messages], { box, worktrees }) => {
      dirtyCheckout(box);
      const before = pending(box);
      const { worktree } = await worktrees.work(command);
      const wanted = { ...filesOf(worktree.path), "b.txt": "moved on\n" };
      box.write("b.txt", "moved on\n");
      box.git("commit", "-qm", "Mine", "b.txt");
      const mine = box.git("rev-parse", "HEAD");
      await worktrees.apply(worktree, { commit: true, message: "Rest" });
      expect([pending(box), filesOf(box.cwd)]).toEqual([before, wanted]);
      const history = box.git("log", "-p", "-U0", "--format=%an <%ae>", `${mine}..`);
      expect(history).toContain("+child");
      expect(history).not.toMatch(/^[-+].*(staged|untracked)|pi-subagent/m);
      expect(box.git("log", "-z", "--format=%B", `${mine}..`).split("\n\0").slice(0, -1)).toEqual(messages);

      await worktrees.undo(worktree);
      expect([box.git("rev-parse", "HEAD"), pending(box)]).toEqual([mine, before]);
    },
  );

  test("has the user's hooks judge what was left uncommitted", async ({ box, worktrees }) => {
    box.repository();
    hook(box, "commit-msg", 'grep -q "^feat" "$1" || { echo "Say feat"; exit 1; }');
    hook(box, "pre-commit", "git diff --cached --name-only > ../seen; echo formatted > b; git add b");
    await worktrees.work("echo b > b");
    const { worktree } = await worktrees.work("echo c > c; git add c; git commit -qnm Later");
    await expect(worktrees.apply(worktree, { commit: true })).rejects.toThrow(/could not be committed.*Say feat/s);
    expect([log(box), box.git("status", "--short"), box.read(`${worktree.path}/../seen`)]).toEqual([
      ["Start"],
      "",
      "b\nc\n",
    ]);
    await worktrees.apply(worktree, { commit: true, message: "feat: b" });
    expect([box.git("log", "-1", "--format=%B"), box.read("b")]).toEqual(["feat: b\n\nLater", "formatted\n"]);
  });

  test.for([
    [
      "work on the user's lines",
      "echo more >> notes.txt",
      () => {},
      "cannot be committed without them, in: notes.txt.",
    ],
    [
      "the user's lines in another file",
      `${replace("a.txt", "unstaged\\n", "")}; echo unstaged > c`,
      () => {},
      "without them, in: a.txt.",
    ],
    ["a detached HEAD", "touch c", (box) => box.git("checkout", "-q", "--detach"), "detached"],
    ["a merge under way", "touch c", (box) => box.write(".git/MERGE_HEAD", box.git("rev-parse", "HEAD")), "under way"],
    ["a locked index", "touch c", (box) => box.write(".git/index.lock", ""), "index.lock"],
  ])("refuses %s", async ([, command, prepare, cause], { box, worktrees }) => {
    dirtyCheckout(box);
    const { worktree } = await worktrees.work(`${command}; ${COMMIT} One`);
    prepare(box);
    const before = [filesOf(box.cwd), pending(box)];
    await expect(worktrees.apply(worktree, { commit: true, force: true })).rejects.toThrow(cause);
    expect([filesOf(box.cwd), pending(box), log(box)]).toEqual([...before, ["Start"]]);
  });

  test("takes the latest message, whatever identity the environment gives git", async ({ box, worktrees }) => {
    box.repository();
    vi.stubEnv("GIT_AUTHOR_EMAIL", "someone@example.com");
    const { worktree, result } = await worktrees.work("touch b");
    await worktrees.apply(worktree, { commit: true, message: "First" });
    await worktrees.apply((await worktrees.undo(worktree)).worktree, { commit: true, message: "Second" });
    expect([result.hasLeftOvers, log(box)]).toEqual([true, ["Second", "Start"]]);
  });

  test.for(["merge --no-edit", "rebase"])(
    "leaves out the user's commits that the child got by %s",
    async (verb, { box, worktrees }) => {
      dirtyCheckout(box);
      const before = pending(box);
      await worktrees.work(`touch c; ${COMMIT} One`);
      const commitB = (text) => [box.write("b.txt", text), box.git("commit", "-qm", text, "b.txt")];
      commitB("Oops");
      const { worktree } = await worktrees.work(`git ${verb} -q main`);
      expect(await worktrees.diff(worktree)).toMatch(/^ c .*\n 1 file changed/);
      commitB("Better");
      await worktrees.apply(worktree, { commit: true });
      expect([log(box), box.read("b.txt"), pending(box)]).toEqual([
        ["One", "Better", "Oops", "Start"],
        "Better",
        before,
      ]);
    },
  );

  test("leaves out the user's other changes after a merge that conflicted with one of them", async ({
    box,
    worktrees,
  }) => {
    dirtyCheckout(box);
    await worktrees.work(`touch c; ${COMMIT} One`);
    box.write("a.txt", lines({ 2: "committed" }));
    box.git("commit", "-qm", "Mine", "a.txt");
    box.write("a.txt", `${lines({ 2: "committed" })}unstaged\n`);
    const before = pending(box);
    const { worktree } = await worktrees.work(`git merge -q --no-edit -X theirs main`);
    await worktrees.apply(worktree, { commit: true });
    expect([log(box), box.git("show", "--format=", "--name-only"), pending(box)]).toEqual([
      ["One", "Mine", "Start"],
      "c",
      before,
    ]);
  });

  test("does not bring back a commit that the child rebased on and the user has amended", async ({
    box,
    worktrees,
  }) => {
    box.repository();
    await worktrees.work(`touch c; ${COMMIT} One`);
    box.commit({ secret: "s", mine: "m" }, "Mine");
    const { worktree } = await worktrees.work("git rebase -q main");
    box.git("rm", "-q", "secret");
    box.git("commit", "-q", "--amend", "--no-edit");
    await worktrees.apply(worktree, { commit: true });
    expect([log(box), box.git("ls-files")]).toEqual([["One", "Mine", "Start"], "a.txt\nc\nmine"]);
  });

  test("still has the work after the user has tried out its branch", async ({ box, worktrees }) => {
    box.repository();
    const { worktree } = await worktrees.work(`touch c; ${COMMIT} One`);
    box.git("checkout", "-q", "--detach", worktree.branch);
    await worktrees.work("true");
    box.git("checkout", "-q", "main");
    expect((await worktrees.apply(worktree, { commit: true })).applied).toEqual(["c"]);
  });

  test("joins the commits of work that conflicted with the user's branch", async ({ box, worktrees }) => {
    dirtyCheckout(box);
    const before = pending(box);
    const { worktree } = await worktrees.work(`echo child > b.txt; ${COMMIT} One; touch c; ${COMMIT} Two`);
    box.write("b.txt", "mine\n");
    box.git("commit", "-qm", "Mine", "b.txt");
    const { message } = await worktrees.apply(worktree, { commit: true }).catch((error) => error);
    worktrees.sh(worktree, `${/`(.*)`/.exec(message)[1]} || { echo both > b.txt; ${COMMIT} Merge; }`);
    await worktrees.apply(worktree, { commit: true });
    expect([log(box), box.git("show", "HEAD:b.txt"), pending(box)]).toEqual([["One", "Mine", "Start"], "both", before]);
  });
});

describe("apply with paths", () => {
  const WORK = `mkdir docs; echo d | tee docs/a docs/b; ${COMMIT} Docs; echo child > b.txt; ${COMMIT} Code`;

  test("takes those, and a later apply only the rest", async ({ box, worktrees }) => {
    dirtyCheckout(box);
    const { worktree } = await worktrees.work(WORK);
    await expect(worktrees.apply(worktree, { paths: ["doc"] })).rejects.toThrow('nothing at "doc"; it changes b.txt');
    expect(await worktrees.apply(worktree, { paths: ["./docs/"] })).toMatchObject({
      applied: ["docs/a", "docs/b"],
      left: ["b.txt"],
    });
    box.write("docs/a", "rewritten\n");
    box.git("clean", "-qf", "docs/b");
    expect(await worktrees.diff(worktree)).toMatch(/^ b.txt .*\n 1 file changed/);
    expect((await worktrees.apply(worktree)).applied).toEqual(["b.txt"]);
    expect([box.read("docs/a"), existsSync(worktree.path)]).toEqual(["rewritten\n", false]);
  });

  test("commits each part under its own message", async ({ box, worktrees }) => {
    dirtyCheckout(box);
    const before = pending(box);
    const { worktree } = await worktrees.work(WORK);
    await worktrees.apply(worktree, { paths: [`${box.cwd}/b.txt`], commit: true });
    await worktrees.apply(worktree, { commit: true });
    expect([log(box), pending(box)]).toEqual([["Docs", "Code", "Start"], before]);
  });

  test("is undone one part at a time, and the parts are then to be had again", async ({ box, worktrees }) => {
    dirtyCheckout(box);
    const before = filesOf(box.cwd);
    const { worktree } = await worktrees.work(WORK);
    await worktrees.apply(worktree, { paths: ["docs"] });
    await worktrees.apply(worktree);
    expect((await worktrees.undo(worktree)).changed).toEqual(["b.txt"]);
    expect((await worktrees.undo(worktree)).deleted).toEqual(["docs/a", "docs/b"]);
    expect(filesOf(box.cwd)).toEqual(before);
    await expect(worktrees.undo(worktree)).rejects.toThrow("Nothing of");
    expect((await worktrees.apply(worktree, { commit: true })).applied).toEqual(["b.txt", "docs/a", "docs/b"]);
    expect(log(box)).toEqual(["Code", "Docs", "Start"]);
  });

  test("has the hooks judge only those", async ({ box, worktrees }) => {
    box.repository();
    hook(box, "pre-commit", "! git diff --cached --name-only | grep bad && echo formatted > good && git add good");
    const { worktree } = await worktrees.work("touch good bad");
    const { left } = await worktrees.apply(worktree, { paths: ["good"], commit: true });
    expect([left, box.git("show", "HEAD:good"), worktrees.sh(worktree, "git status --short")]).toEqual([
      ["bad"],
      "formatted",
      "",
    ]);
  });

  test("keeps the child's commits apart once its uncommitted part is committed", async ({ box, worktrees }) => {
    dirtyCheckout(box);
    const { worktree } = await worktrees.work(`${WORK}; touch left`);
    await worktrees.apply(worktree, { paths: ["left"], commit: true, message: "Left" });
    await worktrees.apply(worktree, { commit: true });
    expect(log(box)).toEqual(["Code", "Docs", "Left", "Start"]);
  });

  test("commits no half of a rename of the user's untracked file", async ({ box, worktrees }) => {
    dirtyCheckout(box);
    const { worktree } = await worktrees.work(`git mv notes.txt moved.txt; ${COMMIT} Move`);
    await expect(worktrees.apply(worktree, { paths: ["moved.txt"], commit: true })).rejects.toThrow("in: notes.txt.");
  });
});

describe("undo", () => {
  test("keeps later edits, outlasts git's clean-up, and brings the worktree back", async ({ box, worktrees }) => {
    box.repository({ "a.txt": lines(), "gone.txt": "x\n", ".gitignore": "*.log\n" });
    box.write("a.txt", lines({ 1: "before" }));
    const command = `echo child >> a.txt; rm gone.txt; touch own.log added.log; git add -f added.log; ${COMMIT} One`;
    const { worktree } = await worktrees.work(command);
    await worktrees.apply(worktree);
    box.write("a.txt", `${lines({ 1: "before", 5: "after" })}child\n`);
    box.git("reflog", "expire", "--expire=now", "--all");
    box.git("gc", "-q", "--prune=now");
    const undone = await worktrees.undo(worktree);
    expect(filesOf(box.cwd)).toEqual({
      ".gitignore": "*.log\n",
      "a.txt": lines({ 1: "before", 5: "after" }),
      "gone.txt": "x\n",
    });
    const { trashed } = await worktrees.apply(undone.worktree, { commit: true });
    expect([log(box), trashed.files]).toEqual([["One", "Start"], ["own.log"]]);
  });

  test("names what the user has staged of the work", async ({ box, worktrees }) => {
    box.repository();
    const { worktree } = await worktrees.work("touch b c");
    await worktrees.apply(worktree);
    box.git("add", "b");
    expect([(await worktrees.undo(worktree)).stillStaged, box.git("status", "--short")]).toEqual([["b"], "AD b"]);
  });

  test("restores byte for byte what a filter keeps out of git", async ({ box, worktrees }) => {
    box.repository({ ".gitattributes": "*.nb filter=strip\n", "a.nb": "1\n" });
    box.git("config", "filter.strip.clean", "sed /^OUT/d");
    box.write("a.nb", "OUT user\n1\n");
    const { worktree } = await worktrees.work("echo 2 >> a.nb");
    await worktrees.apply(worktree);
    await worktrees.undo(worktree);
    expect(box.read("a.nb")).toBe("OUT user\n1\n");
  });

  test.for([
    ["an edit of the same lines", {}, (box) => box.write("a.txt", "user\n"), "edited since, in: a.txt."],
    ["an edit of a new file", {}, (box) => box.write("new.txt", "user\n"), "edited since, in: new.txt."],
    ["a later commit", { commit: true }, (box) => box.commit({ mine: "" }), "no longer the tip"],
    ["a switch of branches", { commit: true }, (box) => box.git("checkout", "-qb", "other"), "no longer the tip"],
  ])("refuses after %s", async ([, options, act, cause], { box, worktrees }) => {
    box.repository();
    const { worktree } = await worktrees.work("echo child | tee a.txt new.txt");
    await worktrees.apply(worktree, options);
    act(box);
    const before = [filesOf(box.cwd), log(box)];
    await expect(worktrees.undo(worktree)).rejects.toThrow(new RegExp(`^Nothing was undone.*${cause}`));
    expect([filesOf(box.cwd), log(box)]).toEqual(before);
  });
});
