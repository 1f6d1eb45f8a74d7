import { chmodSync } from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { COMMIT, test } from "./fixture.ts";

function withSubmodule(box, ...options) {
  box.repository();
  box.commit({ "b.txt": "b\n" });
  box.git("clone", "-q", ".", "../lib");
  const url = `file://${join(box.root, "lib")}`;
  box.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", ...options, url, "vendor");
  box.commit({});
  return url;
}

const IN_VENDOR = `(cd vendor; touch new; ${COMMIT} New)`;

describe("a worktree's submodule", () => {
  test("can be updated and configured without harm, and its commit lands", async ({ box, worktrees }) => {
    const url = withSubmodule(box);
    const config = box.read(".git/modules/vendor/config");
    const configure = "git -C vendor config a.b c; git -C vendor remote get-url origin";
    const { worktree, output } = await worktrees.work(
      `git submodule -q update --init; ${configure}; ${IN_VENDOR}; ${COMMIT} Bump`,
    );
    expect([output, box.read(".git/modules/vendor/config")]).toEqual([url, config]);
    expect((await worktrees.apply(worktree, { commit: true })).notRemoved).toBeUndefined();
    box.git("submodule", "update", "--no-fetch");
    expect([box.read("vendor/new"), box.git("status", "--short")]).toEqual(["", ""]);
  });

  test.for([
    ["updated it", "git submodule -q update"],
    ["removed it", `${COMMIT} Bump; git rm -qf vendor`],
  ])("gives the user the child's commit after the child has %s", async ([, command], { box, worktrees }) => {
    withSubmodule(box);
    const { worktree, result } = await worktrees.work(`${IN_VENDOR}; ${command}`);
    await worktrees.discard(worktree);
    const [, branch] = /in submodules are on: (\S+) in vendor/.exec(result.summary);
    expect(box.git("-C", "vendor", "log", "-1", "--format=%s", branch)).toBe("New");
  });

  test.for([false, true])(
    "does not bring back a branch that the user deleted (pruned: %s)",
    async (prunes, { box, worktrees }) => {
      withSubmodule(box);
      const inVendor = (...args) => box.git("-C", "vendor", ...args);
      inVendor("branch", "wip", inVendor("commit-tree", "-m", "Secret", "HEAD^{tree}"));
      const { worktree } = await worktrees.work("touch c");
      inVendor("branch", "-D", "wip");
      if (prunes) inVendor("gc", "-q", "--prune=now");
      await worktrees.apply(worktree);
      expect([inVendor("branch"), box.read("c")]).toEqual(["* main", ""]);
    },
  );

  test.for([[[]], [["--depth=1"]]])(
    "follows the user's move that the child rebased on (%j)",
    async ([options], { box, worktrees }) => {
      withSubmodule(box, ...options);
      await worktrees.work(`touch c; ${COMMIT} One`);
      box.git("-C", "vendor", "commit", "-q", "--allow-empty", "-m", "Moved");
      box.commit({}, "Bump");
      const { worktree } = await worktrees.work("git rebase -q main");
      const { commits, notRemoved } = await worktrees.apply(worktree, { commit: true });
      expect([commits.map(({ subject }) => subject), notRemoved, box.git("status", "--short")]).toEqual([
        ["One"],
        undefined,
        "",
      ]);
    },
  );

  test("has the hooks and the excluded files of the user's", async ({ box, worktrees }) => {
    withSubmodule(box);
    chmodSync(box.write(".git/modules/vendor/hooks/pre-commit", "#!/bin/sh\necho refused; exit 1"), 0o755);
    box.write(".git/modules/vendor/info/exclude", "*.log\n");
    const { output } = await worktrees.work(
      "cd vendor; touch a.log; git commit --allow-empty -m x 2>&1 || git status --short",
    );
    expect(output).toBe("refused");
  });
});
