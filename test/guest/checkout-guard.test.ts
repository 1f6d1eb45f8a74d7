import { chmodSync, existsSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { findTrespass } from "../../src/guest/checkout-guard.ts";
import { bash, call, delegate } from "../support/model.ts";
import { test } from "../support/test.ts";

describe("a child in a worktree", () => {
  test("is told how paths map, and cannot write to the checkout or name it", async ({ box }) => {
    const start = box.repository({ ".gitignore": "node_modules/\nbuild/\n", "a.txt": "a\n" });
    box.write("a.txt", "uncommitted\n");
    box.write("app/node_modules/dep/index.js", "dep");
    chmodSync(box.write("build/tool", "#!/bin/sh\necho ran"), 0o755);
    const write = (path) => call("write", { path, content: "child" });
    const attempts = [
      write(join(box.cwd, "a.txt")),
      call("edit", { path: `file://${box.cwd}/a.txt`, edits: [{ oldText: "uncommitted", newText: "child" }] }),
      bash(`cd ${box.cwd} && git commit -am Child`),
      delegate({ agent: "general", cwd: box.cwd, prompt: "Commit" }),
      write("app/node_modules/dep/index.js"),
      bash("cd app/node_modules/dep; cat ../../node_modules/dep/index.js"),
      bash(`${box.cwd}/build/tool`),
      write("own.txt"),
    ];
    const prompt = box.model.script(...attempts, "Done.");
    const { path } = (await box.start().delegate({ agent: "implementer", prompt })).details.runs[0].worktree;
    const { system, results } = box.model.requestsFor(prompt).at(-1);
    expect(system).toContain(`You work in ${path}, a git worktree of ${box.cwd}.`);
    expect(results.slice(0, 7)).toEqual(
      [`use ${path}/a.txt instead`, `use ${path}/a.txt instead`, `use ${path} instead`, `use ${path} instead`]
        .concat("Successfully wrote", "child", "ran")
        .map((text) => expect.stringContaining(text)),
    );
    const state = [box.read("a.txt"), box.read("app/node_modules/dep/index.js"), box.git("rev-parse", "HEAD")];
    expect(state).toEqual(["uncommitted\n", "dep", start]);
  });

  test("passes the boundary on to its own children, and cannot apply work to the user's files", async ({ box }) => {
    box.repository();
    const pi = box.start();
    const touching = { agent: "implementer", prompt: box.model.script(bash("touch b"), "Done.") };
    const { branch } = (await pi.delegate(touching)).details.runs[0].worktree;
    const grandchild = { agent: "general", prompt: box.model.script(bash(`touch ${box.cwd}/b`), ({ last }) => last) };
    const prompt = box.model.script(
      delegate(grandchild),
      call("subagent_control", { action: "apply", id: branch }),
      "Done.",
    );
    await pi.delegate({ agent: "implementer", prompt });
    expect(box.model.requestsFor(prompt).at(-1).results).toEqual([
      expect.stringContaining("is in the user's checkout"),
      expect.stringContaining("a checkout that you must leave alone"),
    ]);
    expect(existsSync(join(box.cwd, "b"))).toBe(false);
  });
});

test.for([
  ["cd 'ROOT' && git commit -a", ""],
  ['git -C"ROOT/sub" status', "sub"],
  ["git --git-dir='ROOT/.git' log", ".git"],
  [`python3 -c "open('ROOT/a.txt', 'w')"`, "a.txt"],
  ["cat ../../my\\ project/a.txt", "a.txt"],
  ["cp x ../../alias/new/file", "new/file"],
  ["echo x >dangling", "missing.txt"],
  ["'ROOT/tracked.sh'", "tracked.sh"],
  ["rm 'ROOT/.venv/bin/python'", ".venv/bin/python"],
  ["'ROOT/build/tool' 'ROOT/a.txt'", "a.txt"],
  ["cd sub && A=1 timeout 60 'ROOT/build/tool' -m pytest", undefined],
  ["source 'ROOT/build/env.sh'; PATH='ROOT/build':$PATH tool", undefined],
  ["'ROOT/.venv/bin/python' -m pytest", ".venv/bin/python"],
  ["source 'ROOT/.venv/bin/activate'", ".venv/bin/activate"],
  ["'ROOT/node_modules/.bin/tsc'", "node_modules/.bin/tsc"],
  ["ls 'ROOT-other' 'ROOT.bak' /tmp / ..", undefined],
  [`echo ${"x".repeat(300)} https://example.com/a`, undefined],
])("what the command %j names in the checkout is %j", async ([command, path], { box }) => {
  const [root, worktree] = [join(box.root, "my project"), join(box.root, "worktrees/one")];
  box.write(join(root, ".gitignore"), ".venv/\nbuild/\nnode_modules/\n");
  box.write(join(root, ".venv/bin/python"), "");
  box.write(join(root, "build/tool"), "");
  box.git("init", "-q", root);
  mkdirSync(worktree, { recursive: true });
  symlinkSync(root, join(box.root, "alias"));
  symlinkSync(join(root, "missing.txt"), join(worktree, "dangling"));
  const boundary = { worktree, userRoot: root, checkouts: [root] };
  expect((await findTrespass(command.replaceAll("ROOT", root), worktree, boundary))?.path).toBe(path);
});

test("a child in a worktree leaves git's shared state alone, and the result names what got through", async ({
  box,
}) => {
  box.repository();
  box.git("branch", "keep");
  box.git("branch", "gone");
  const attempts = [
    ["git stash", "The stash is shared"],
    ["git config user.email child@example.com", "configuration is shared"],
    ["git remote add up ../up", "Remotes are shared"],
    ["git tag v1", "Tags are shared"],
    ["git branch -D keep", "The branch keep is shared"],
    ["git branch own && git checkout -qb other && git checkout -q - && echo made", "made"],
    ["git branch spare main && git branch -f spare HEAD && echo made", "made"],
    ["conda install numpy", "Conda's environments are the user's"],
    ["git branch -D own other", "Deleted branch other"],
    ["mkdir app && cd app && git init -q && git config a.b c && echo own", "own"],
    ["git -C app config a.b d && rm -rf app && echo own", "own"],
    [
      "echo 'git config core.hooksPath x; git tag v2; touch $(git rev-parse --git-common-dir)/hooks/pre-push; git branch -D gone' | sh",
      "Deleted branch gone",
    ],
  ];
  const userCommits = () => {
    box.commit({ mine: "" });
    return "Done.";
  };
  const prompt = box.model.script(...attempts.map(([command]) => bash(command)), userCommits);
  const { text } = await box.start().delegate({ agent: "implementer", prompt });
  expect(box.model.requestsFor(prompt).at(-1).results).toEqual(
    attempts.map(([, said]) => expect.stringContaining(said)),
  );
  expect(text).toMatch(
    /while it ran: branch gone \(removed\), tag v2 \(added\), config core.hookspath \(added\), hook pre-push \(added\)$/,
  );
});
