import { chmodSync, existsSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { findTrespass } from "../../src/guest/checkout-guard.ts";
import { bash, call, delegate } from "../support/model.ts";
import { test } from "../support/test.ts";

describe("a child in a worktree", () => {
  test("is told how paths map, and cannot write to the checkout or name it", async ({ box }) => {
    const start = box.repository({ ".gitignore": "node_modules/\n.venv/\n", "a.txt": "a\n", "app/package.json": {} });
    box.write("a.txt", "uncommitted\n");
    box.write("app/node_modules/dep/index.js", "dep");
    chmodSync(box.write(".venv/bin/python", "#!/bin/sh\necho ran"), 0o755);
    const write = (path) => call("write", { path, content: "child" });
    const attempts = [
      write(join(box.cwd, "a.txt")),
      call("edit", { path: `file://${box.cwd}/a.txt`, edits: [{ oldText: "uncommitted", newText: "child" }] }),
      bash(`cd ${box.cwd} && git commit -am Child`),
      delegate({ agent: "general", cwd: box.cwd, prompt: "Commit" }),
      write("app/node_modules/dep/index.js"),
      bash("echo child > app/node_modules/dep/new.js"),
      bash(`${box.cwd}/.venv/bin/python`),
      write("own.txt"),
    ];
    const prompt = box.model.script(...attempts, "Done.");
    const { path } = (await box.start().delegate({ agent: "implementer", prompt })).details.runs[0].worktree;
    const { system, results } = box.model.requestsFor(prompt).at(-1);
    expect(system).toContain(`You work in ${path}, a git worktree of ${box.cwd}.`);
    expect(results.slice(0, 7)).toEqual(
      [`use ${path}/a.txt instead`, `use ${path}/a.txt instead`, `use ${path} instead`, `use ${path} instead`]
        .concat("through a link", "through a link", "ran")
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
  ["'ROOT/.venv/bin/python' 'ROOT/a.txt'", "a.txt"],
  ["cd sub && A=1 timeout 60 'ROOT/.venv/bin/python' -m pytest", undefined],
  ["source 'ROOT/.venv/bin/activate'; PATH='ROOT/.venv/bin':$PATH pytest", undefined],
  ["ls 'ROOT-other' 'ROOT.bak' /tmp / ..", undefined],
  [`echo ${"x".repeat(300)} https://example.com/a`, undefined],
])("what the command %j names in the checkout is %j", async ([command, path], { box }) => {
  const [root, worktree] = [join(box.root, "my project"), join(box.root, "worktrees/one")];
  box.write(join(root, ".gitignore"), ".venv/\n");
  box.write(join(root, ".venv/bin/python"), "");
  box.git("init", "-q", root);
  mkdirSync(worktree, { recursive: true });
  symlinkSync(root, join(box.root, "alias"));
  symlinkSync(join(root, "missing.txt"), join(worktree, "dangling"));
  const boundary = { worktree, userRoot: root, checkouts: [root] };
  expect((await findTrespass(command.replaceAll("ROOT", root), worktree, boundary))?.path).toBe(path);
});

test("a child in a worktree can neither write through a link by other ways, nor use the shared stash", async ({
  box,
}) => {
  box.repository({ ".gitignore": "node_modules/\n", "a.txt": "a\n", "web/package.json": {} });
  box.write("web/node_modules/dep/index.js", "dep");
  box.write("a.txt", "stashed\n");
  box.git("stash");
  const attempts = [
    "cd web && echo more >> node_modules/dep/index.js",
    "sed -i s/dep/child/ web/node_modules/dep/index.js",
    "echo child | tee web/node_modules/dep/index.js",
    "cp a.txt web/node_modules/dep/index.js",
    "rm -r web/node_modules/dep/index.js",
    "true; git --no-pager -C . stash pop",
    "cd web; sed -n 1p ../a.txt; grep -i dep node_modules/dep/index.js; echo 'no git stash'; git stash list --format=%gd",
    "cp web/node_modules/dep/index.js copy && rm web/node_modules/dep && cat copy",
  ];
  const prompt = box.model.script(...attempts.map(bash), "Done.");
  await box.start().delegate({ agent: "implementer", prompt });
  expect(box.model.requestsFor(prompt).at(-1).results).toEqual(
    [...Array(5).fill("through a link"), "The stash is shared", "a\ndep\nno git stash\nstash@{0}", "dep"].map((text) =>
      expect.stringContaining(text),
    ),
  );
  expect(box.read("web/node_modules/dep/index.js")).toBe("dep");
});

test("a package manager in a worktree finds no link to the user's packages", async ({ box }) => {
  box.repository({ ".gitignore": "node_modules/\n", "web/package.json": {}, "api/package.json": {} });
  for (const name of ["web/node_modules/dep", "web/node_modules/@a/b", "api/node_modules/dep"])
    box.write(`${name}/x`, "");
  chmodSync(box.write("../bin/npm", "#!/bin/sh\nfind .. -type l | sort"), 0o755);
  const prompt = box.model.script(
    bash("npm install; cd web && npm test | tail -3"),
    bash("cd web && npm --silent rebuild"),
    "Done.",
  );
  await box.start([], { env: { PATH: `${box.root}/bin:${box.env.PATH}` } }).delegate({ agent: "implementer", prompt });
  expect(box.model.requestsFor(prompt).at(-1).results).toEqual([
    expect.stringContaining("../api/node_modules/dep\n../web/node_modules/@a/b\n../web/node_modules/dep\n"),
    "../api/node_modules/dep\n",
  ]);
});
