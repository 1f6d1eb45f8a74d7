import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { bash, call, gate } from "../support/model.ts";
import { until } from "../support/sandbox.ts";
import { test } from "../support/test.ts";

const COMMIT = "git add -A && git commit -qm";
const sh = (script) => [{ command: "sh", args: ["-c", script] }];
/** A unit that commits `<file>`, and is valid when the file is there. */
const unit = (box, file, more = {}, command = `echo ${file} > ${file} && ${COMMIT} ${file}`) => ({
  id: file,
  validation: [{ command: "test", args: ["-f", file] }],
  prompt: box.model.script(bash(command), `Made ${file}.`),
  ...more,
});
const flow = (pi, ...units) => pi.tool("subagent_flow", { units });
const log = (box, branch = "main") => box.git("log", "--format=%s", branch).split("\n");
const stages = ({ details }) => details.units.map(({ stage }) => stage);
const leftBranch = ({ text }) => /\(branch (\S+)\)/.exec(text)[1];

/** Validation that says when it runs, and waits for the test the first time. */
function pausing(box) {
  const [ran, go] = [join(box.root, "ran"), join(box.root, "go")];
  return {
    validation: sh(`git rev-parse HEAD >> ${ran}; until [ -f ${go} ]; do sleep 0.1; done`),
    reached: () => until(() => existsSync(ran)),
    open: () => box.write(go, ""),
    tips: () => readFileSync(ran, "utf8").trim().split("\n"),
  };
}

describe("subagent_flow", () => {
  test("merges units in order, each validated on those before it, and cleans up", async ({ box }) => {
    box.repository();
    const literal = ["$HOME", "a b; touch pwned", "it's", "", "*"];
    const result = await flow(
      box.start(),
      unit(box, "one", { id: "--force ../ü 1" }),
      unit(
        box,
        "two",
        { id: "--force ../é 1", validation: sh("test -f one -a -f two") },
        `git checkout -q --detach; touch two; ${COMMIT} two`,
      ),
      unit(
        box,
        "none",
        { validation: [{ command: "sh", args: ["-c", `printf '<%s>' "$@" > ${box.root}/args`, "sh", ...literal] }] },
        "true",
      ),
    );
    expect(result.text).toContain(
      `2/3 merged into main; 1 had no commits\n\n[--force ../ü 1] merged:\nMerged at ${box.git("rev-parse", "main~")}.\nMade one.`,
    );
    expect([result.isError, stages(result), log(box)]).toEqual([
      false,
      ["merged", "merged", "done"],
      ["two", "one", "Start"],
    ]);
    expect(box.read("../args")).toBe(literal.map((arg) => `<${arg}>`).join(""));
    expect([box.git("status", "--short"), box.git("branch"), box.git("worktree", "list").split("\n").length]).toEqual([
      "",
      "* main",
      1,
    ]);
  });

  test.for([".", "packages/app"])("validates with npm test in %s, with no set-up", async (dir, { box }) => {
    box.repository({ ".gitignore": "node_modules/\n", [`${dir}/package.json`]: { scripts: { test: "check" } } });
    box.write(`${dir}/node_modules/expected/index.js`, 'module.exports = "one";');
    chmodSync(
      box.write(`${dir}/node_modules/.bin/check`, `#!/bin/sh\nnode -e 'fs.statSync(require("expected"))'`),
      0o755,
    );
    const pi = box.start([], { cwd: join(box.cwd, dir), env: { npm_config_update_notifier: "false" } });
    expect((await flow(pi, unit(box, "one", { validation: [{ command: "npm", args: ["test"] }] }))).text).toMatch(
      /^1\/1 merged(?!.*not removed)/s,
    );
    expect([box.read(`${dir}/one`), existsSync(join(box.cwd, dir, "node_modules/expected/index.js"))]).toEqual([
      "one\n",
      true,
    ]);
  });

  test("validates a workspace's packages as the unit has them, not as the user has", async ({ box }) => {
    const manifests = Object.fromEntries(["", "a/", "b/"].map((dir) => [`${dir}package.json`, {}]));
    box.repository({ ...manifests, ".gitignore": "node_modules/\n", "a/index.js": 'module.exports = "old";' });
    for (const dir of ["node_modules/@own", "b/node_modules/dep"]) box.write(`${dir}/index.js`, "");
    symlinkSync("../../a", join(box.cwd, "node_modules/@own/a"));
    symlinkSync("../../a", join(box.cwd, "b/node_modules/a"));
    const validation = sh(`cd b; node -p 'require("dep"), require("@own/a") + require("a")' | grep newnew`);
    const result = await flow(
      box.start(),
      unit(box, "one", { validation }, `echo 'module.exports = "new";' > a/index.js; ${COMMIT} one`),
    );
    expect(result.text).toMatch(/^1\/1 merged(?!.*not removed)/s);
  });

  test("keeps the ignored files of a unit without commits, and trashes those of a merged one", async ({ box }) => {
    box.repository({ ".gitignore": "*.key\nnode_modules/\n" });
    const units = [
      unit(box, "one", { validation: sh("true") }, "touch one.key"),
      unit(box, "two", {}, `echo secret > sign.key; mkdir node_modules; touch node_modules/x two; ${COMMIT} two`),
    ];
    const { text } = await flow(box.start(), ...units);
    expect(text).toMatch(/Only in the worktree: one.key.*in its files\/ folder: sign.key\n/s);
    expect(box.read(join(/14 days: (.*)/.exec(text)[1], "files/sign.key"))).toBe("secret\n");
    expect(box.git("worktree", "list").split("\n")).toHaveLength(2);
  });

  test("keeps nothing that validation built", async ({ box }) => {
    box.repository({ ".gitignore": "dist/\n*.key\n" });
    const validation = sh("mkdir -p dist; echo built | tee dist/a dist/b");
    const units = [
      unit(box, "one", { validation }, `mkdir dist; touch dist/a own.key one; ${COMMIT} one`),
      unit(box, "none", { validation }, "true"),
    ];
    const { text } = await flow(box.start(), ...units);
    expect([text.match(/files\/ folder: .*/g), box.git("branch")]).toEqual([["files/ folder: own.key"], "* main"]);
  });

  test("leaves no validation running, and no index in .git, when Pi is killed as a command starts", async ({ box }) => {
    box.repository();
    const pi = box.start();
    flow(pi, unit(box, "one", { validation: sh(`kill -9 ${pi.process.pid}; sleep 600`) })).catch(() => {});
    await pi.exited;
    await until(() => box.processes().length === 0);
    expect(box.files(join(box.cwd, ".git"), /^[^/]*index/)).toEqual([join(box.cwd, ".git/index")]);
  });

  test("commits what an implementer left, with the hooks of an ignored core.hooksPath", async ({ box }) => {
    box.repository({ ".gitignore": ".husky/_\n" });
    chmodSync(box.write(".husky/_/pre-commit", '#!/bin/sh\n! test -f bad || { echo "No bad files"; exit 1; }'), 0o755);
    box.git("config", "core.hooksPath", ".husky/_");
    const result = await flow(box.start(), unit(box, "good", {}, "touch good"), unit(box, "bad"));
    expect([stages(result), box.git("ls-files")]).toEqual([["merged", "blocked"], ".gitignore\ngood"]);
    expect(result.text).toContain("could not be committed:\ngit commit failed: No bad files");
  });

  test("validates the unit's Python code, with a program that only the checkout has", async ({ box }) => {
    box.repository({ ".gitignore": ".venv/\n__pycache__/\n", "src/pkg/__init__.py": "" });
    execFileSync("python3", ["-m", "venv", "--without-pip", join(box.cwd, ".venv")]);
    box.write(join(box.files(join(box.cwd, ".venv/lib"), /site-packages$/)[0], "pkg.pth"), join(box.cwd, "src"));
    const importing = (command) => ({ validation: [{ command, args: ["-c", "import pkg"] }] });
    const result = await flow(
      box.start(),
      unit(box, "one", importing(join(box.cwd, ".venv/bin/python"))),
      unit(box, "two", importing(".venv/bin/python"), "echo 'def (' > src/pkg/__init__.py"),
    );
    expect([stages(result), result.text]).toEqual([["merged", "blocked"], expect.stringContaining("SyntaxError")]);
  });

  test("does not wait for a job that a post-merge hook leaves behind, and Escape ends the hook", async ({ box }) => {
    box.repository();
    const hook = `#!/bin/sh\nsleep 600 &\nif [ -f two ]; then touch ${box.root}/reached; sleep 600; fi`;
    chmodSync(box.write(".git/hooks/post-merge", hook), 0o755);
    const pi = box.start();
    const pending = flow(pi, unit(box, "one"), unit(box, "two"));
    await until(() => existsSync(join(box.root, "reached")));
    await pi.send("abort");
    expect([stages(await pending), box.git("status", "--short")]).toEqual([["merged", "merged"], ""]);
  });

  test("names a set-up that changes tracked files", async ({ box }) => {
    box.repository();
    box.configure({ worktreeSetup: ["sh", "-c", "echo x >> a.txt"] });
    expect((await flow(box.start(), unit(box, "one"))).text).toContain(
      "failed:\nworktreeSetup changed files that git does not ignore:\n M a.txt",
    );
  });

  test("works from a linked worktree with a submodule", async ({ box }) => {
    box.repository();
    box.git("clone", "-q", ".", "../lib");
    const linked = join(box.root, "linked");
    box.git("worktree", "add", "-qb", "side", linked);
    box.git(
      "-C",
      linked,
      "-c",
      "protocol.file.allow=always",
      "submodule",
      "add",
      "-q",
      join(box.root, "lib"),
      "vendor",
    );
    box.git("-C", linked, "commit", "-qm", "Vendor");
    const { text } = await flow(
      box.start([], { cwd: linked }),
      unit(box, "one", { validation: sh("test -f vendor/a.txt") }),
    );
    expect(text).toMatch(/^1\/1 merged into side(?!.*not removed)/s);
    expect([log(box), log(box, "side")]).toEqual([["Start"], ["one", "Vendor", "Start"]]);
  });

  test("refuses, naming the cause", async ({ box }) => {
    box.repository();
    const pi = box.start();
    const good = unit(box, "one");
    const refusal = async (input) => (await pi.tool("subagent_flow", input)).text;
    expect(await refusal({})).toContain('Send either "units"');
    expect(await refusal({ guidance: "Fix it" })).toContain("No unit is blocked");
    expect(await refusal({ units: [good, good] })).toContain('Unit 2: the id "one" is taken');
    expect(await refusal({ units: [{ ...good, validation: [] }] })).toContain('"validation" is empty');
    expect(await refusal({ units: [{ ...good, validation: [{ command: "npm test" }] }] })).toContain(
      'put its arguments in "args"',
    );
    expect(await refusal({ units: [{ ...good, validation: sh(`cd ${box.cwd}/src && npm test`) }] })).toContain(
      `names ${box.cwd}/src in the user's checkout; write "src"`,
    );
    box.write("a.txt", "edited");
    expect(await refusal({ units: [good] })).toContain(
      "uncommitted changes; have the user commit or stash them:\n M a.txt",
    );
    box.git("checkout", "-qf", "--detach");
    expect(await refusal({ units: [good] })).toContain("HEAD is detached");
    expect(box.model.requestsFor(good.prompt)).toEqual([]);

    box.git("checkout", "-q", "main");
    const calls = [call("subagent_flow", { units: [good] }), bash("cat one")].flatMap((step) => step.calls);
    const inOrder = await pi.prompt(box.model.script({ calls }));
    expect(inOrder.map(({ text }) => text.slice(0, 17))).toEqual(["1/1 merged into m", "one\n"]);
  });

  test("repairs a blocked unit once, in its conversation, and goes on; a second block sets it aside", async ({
    box,
  }) => {
    box.repository();
    const pi = box.start();
    const one = unit(box, "one", { validation: sh("cat fixed") });
    const blocked = await flow(
      pi,
      one,
      unit(box, "two"),
      unit(box, "three", { validation: sh("false") }),
      unit(box, "four"),
    );
    expect([blocked.isError, stages(blocked), log(box)]).toEqual([
      true,
      ["blocked", "waiting", "waiting", "waiting"],
      ["Start"],
    ]);
    expect(blocked.text).toMatch(
      /\[one\] blocked:\nValidation failed: sh -c 'cat fixed'\ncat: fixed: No such file.*Worktree: .*one repair/s,
    );

    box.agent("implementer", "", "Edited during the flow.");
    const guidance = box.model.script(bash(`touch fixed && ${COMMIT} fixed`), "Repaired.");
    const repaired = await pi.tool("subagent_flow", { guidance, model: "small" });
    expect([stages(repaired), log(box)]).toEqual([
      ["merged", "merged", "blocked", "waiting"],
      ["two", "fixed", "one", "Start"],
    ]);
    const [request] = box.model.requestsFor(guidance);
    expect(request).toMatchObject({
      model: "small",
      users: [one.prompt, expect.stringContaining("No such file")],
      system: expect.stringContaining("Never push"),
    });

    const ended = await pi.tool("subagent_flow", { guidance: box.model.script("No idea.") });
    expect(stages(ended)).toEqual(["merged", "merged", "failed", "merged"]);
    expect([log(box, leftBranch(ended))[0], log(box)[0]]).toEqual(["three", "four"]);
    expect((await pi.tool("subagent_flow", { guidance: "Again" })).text).toContain("No unit is blocked");
  });

  test.for([
    [
      "fails",
      (box) => unit(box, "one", { prompt: box.model.script({ status: 400, text: "No" }) }),
      "The implementer did not complete: No (400)",
    ],
    [
      "meets a failing commit hook",
      (box) => chmodSync(box.write(".git/hooks/pre-commit", "#!/bin/sh\nexit 1"), 0o755) ?? unit(box, "one"),
      "could not be committed",
    ],
    [
      "has validation that edits the tree",
      (box) => unit(box, "one", { validation: sh("echo x >> one") }),
      "Validation changed the worktree:\n M one",
    ],
    [
      "has validation that commits",
      (box) => unit(box, "one", { validation: sh(`touch x; ${COMMIT} x`) }),
      "Validation changed the worktree:\nHEAD moved.",
    ],
    [
      "has validation that floods",
      (box) => unit(box, "one", { validation: [{ command: "yes", args: ["y".repeat(500)] }] }),
      "Validation printed over 50 MB",
    ],
    [
      "has validation that hangs",
      (box) => {
        // The command has the implementer's hour, which this hook shortens.
        const hurry =
          'export default (pi) => pi.on("tool_call", ({ input }) => { if (input.timeout === 3600) input.timeout = 1; });';
        box.write(join(box.agentDir, "extensions/hurry.ts"), hurry);
        return unit(box, "one", { validation: sh("sleep 600") });
      },
      "timed out after 1 second",
    ],
    [
      'gets "PASS, except"',
      (box) => unit(box, "one", { review: box.model.script("PASS, except the name") }),
      "The review did not pass:\nPASS, except the name",
    ],
  ])("blocks a unit that %s", async ([, make, evidence], { box }) => {
    box.repository();
    const result = await flow(box.start(), make(box));
    expect(result.text).toContain(evidence);
    expect([stages(result), log(box), box.git("status", "--short")]).toEqual([["blocked"], ["Start"], ""]);
    expect(result.text).toMatch(/Worktree: \S+\/one-/);
    expect(box.temporary().filter((name) => name.startsWith("pi-bash"))).toEqual([]);
    await until(() => box.processes().length === 0);
  });

  test("gives the reviewer the criterion and the patch, and merges on PASS", async ({ box }) => {
    const base = box.repository();
    let given;
    const review = box.model.script(
      ({ last }) => {
        given = JSON.parse(/\{.*\}/.exec(last)[0]);
        return call("read", { path: given.patchPath });
      },
      ({ last }) => (last.includes("+one") ? "PASS\n" : last),
    );
    expect(stages(await flow(box.start(), unit(box, "one", { review })))).toEqual(["merged"]);
    expect(given).toMatchObject({ base, tip: box.git("rev-parse", "main") });
  });

  test("shows validation commands to permission hooks", async ({ box }) => {
    box.repository();
    const hook =
      'export default (pi) => pi.on("tool_call", ({ input }) => (/rm -rf/.test(input.command) ? { block: true, reason: "Gated." } : undefined));';
    box.write(join(box.agentDir, "extensions/gate.ts"), hook);
    const { text } = await flow(
      box.start(),
      unit(box, "one", { validation: [{ command: "rm", args: ["-rf", "a.txt"] }] }),
    );
    expect([text.includes("Gated."), box.read("a.txt")]).toEqual([true, "a\n"]);
  });

  test.for([
    ["only edits", "echo both > a.txt", "merged"],
    ["finishes the rebase", "echo both > a.txt; git add .; GIT_EDITOR=true git rebase --continue", "merged"],
    ["leaves the markers", "true", "failed"],
  ])("blocks on a conflict, with a repair in which the implementer %s", async ([, command, stage], { box }) => {
    box.repository();
    const editing = (id) => unit(box, id, { validation: sh("true") }, `echo ${id} > a.txt; ${COMMIT} ${id}`);
    const pi = box.start();
    const blocked = await flow(pi, editing("one"), editing("two"), unit(box, "three"));
    expect(blocked.text).toContain("[two] blocked:\nIts rebase conflicts in: a.txt");
    box.commit({ mine: "m" }, "Mine");
    const result = await pi.tool("subagent_flow", { guidance: box.model.script(bash(command), "Resolved.") });
    expect(stages(result)).toEqual(["merged", stage, "merged"]);
    if (stage === "failed") expect(log(box, leftBranch(result))).toEqual(["two", "Start"]);
    else expect([box.read("a.txt"), log(box)]).toEqual(["both\n", ["three", "two", "Mine", "one", "Start"]]);
  });

  test.for([
    ["PASS", "merged"],
    ["As I said: PASS", "blocked"],
  ])("asks a reviewer that explains its PASS once more, and takes %j as %s", async ([answer, stage], { box }) => {
    box.repository();
    const again = box.model.on("Only the bare word counts", answer);
    const review = box.model.script("The name is right.\n\n**PASS**");
    expect(stages(await flow(box.start(), unit(box, "one", { review })))).toEqual([stage]);
    expect(box.model.requestsFor(again).map(({ users }) => users.length)).toEqual([2]);
  });

  test.for([
    ["git has no identity", "[user]\nuseConfigOnly = true\n", ["merged", "merged"]],
    [
      "signing fails",
      "[user]\nname = T\nemail = t@example.com\n[commit]\ngpgsign = true\n[gpg]\nprogram = false\n",
      ["merged", "failed"],
    ],
  ])("rebases, or keeps the work, when %s", async ([, config, expected], { box }) => {
    box.repository();
    box.write(join(box.home, ".gitconfig"), config);
    const committing = (id) =>
      unit(
        box,
        id,
        {},
        `touch ${id}; git add .; git -c user.name=C -c user.email=c@example.com commit --no-gpg-sign -qm ${id}`,
      );
    const result = await flow(box.start(), committing("one"), committing("two"));
    expect(stages(result)).toEqual(expected);
    expect(log(box, result.isError ? leftBranch(result) : "main")[0]).toBe("two");
  });
});

describe("the user, during a flow,", () => {
  async function meanwhile(box, act, command) {
    box.repository({ "a.txt": "a\n", ".gitignore": "*.log\n" });
    box.commit({ "b.txt": "b\n" }, "Second");
    const { validation, ...pause } = pausing(box);
    const pending = flow(box.start(), unit(box, "one", { validation }, command));
    await pause.reached();
    act();
    pause.open();
    return { ...(await pending), tips: pause.tips() };
  }

  test("commits: the unit is rebased and validated again", async ({ box }) => {
    const { tips } = await meanwhile(box, () => box.commit({ mine: "m" }, "Mine"));
    expect([log(box), tips.length, tips[1]]).toEqual([
      ["one", "Mine", "Second", "Start"],
      2,
      box.git("rev-parse", "main"),
    ]);
  });

  test("drops a commit: it does not come back", async ({ box }) => {
    await meanwhile(box, () => box.git("reset", "-q", "--hard", "HEAD~"));
    expect(log(box)).toEqual(["one", "Start"]);
  });

  test("edits and stages other files: they stay so", async ({ box }) => {
    await meanwhile(box, () => {
      box.write("a.txt", "staged");
      box.git("add", "a.txt");
      box.write("b.txt", "edited");
    });
    expect([log(box)[0], box.git("status", "--short")]).toEqual(["one", "M  a.txt\n M b.txt"]);
  });

  test("switches branch: the flow's own branch moves, and theirs does not", async ({ box }) => {
    await meanwhile(box, () => box.git("checkout", "-qb", "other"));
    expect([log(box)[0], log(box, "HEAD")[0], box.git("status", "--short", "--branch")]).toEqual([
      "one",
      "Second",
      "## other",
    ]);
  });

  test.for([
    ["edited", "a.txt"],
    ["untracked", "one"],
    ["ignored", "x.log"],
  ])("has an %s file in the way: it is kept, and so is the unit", async ([, file], { box }) => {
    const result = await meanwhile(
      box,
      () => [box.write(file, "mine"), box.git("config", "merge.autoStash", "true")],
      `echo theirs > ${file}; git add -f ${file}; git commit -qm one`,
    );
    expect([stages(result), box.read(file), log(box)[0], log(box, leftBranch(result))[0]]).toEqual([
      ["failed"],
      "mine",
      "Second",
      "one",
    ]);
    expect(result.text).toContain("would be overwritten");
  });

  const STAGES = ["preparing", "implementing", "rebasing", "validating", "reviewing", "merging"];
  test.for(
    STAGES.flatMap((stage) => [
      ["Escape", stage],
      ["SIGKILL", stage],
    ]),
  )("sends %s while it is %s", async ([how, stage], { box }) => {
    box.repository();
    const [reached, go] = [join(box.root, "reached"), join(box.root, "go")];
    const wait = `touch ${reached}; until [ -f ${go} ]; do sleep 0.1; done`;
    const waitIf = (name) => (stage === name ? wait : "true");
    const hook = (name, script) => chmodSync(box.write(`.git/hooks/${name}`, `#!/bin/sh\n${script}\n`), 0o755);
    hook("pre-rebase", waitIf("rebasing"));
    hook("post-merge", `if [ -f two ]; then ${waitIf("merging")}; fi`);
    box.configure({ worktreeSetup: ["sh", "-c", waitIf("preparing")] });
    const review = box.model.script(() => (stage === "reviewing" ? box.write(reached, "") && gate() : "PASS"));
    const two = unit(
      box,
      "two",
      { validation: sh(waitIf("validating")), review },
      `touch two; ${COMMIT} two; ${waitIf("implementing")}`,
    );

    const pi = box.start();
    const pending = flow(pi, unit(box, "one"), two);
    pending.catch(() => {});
    await until(() => existsSync(reached));
    if (how === "SIGKILL") pi.process.kill(how);
    else await Promise.all([pi.write({ type: "abort" }), pi.send("get_state")]);
    // Git is never interrupted, so its hooks must be let go.
    if (stage === "rebasing" || stage === "merging") box.write(go, "");
    const told = how === "Escape" ? (await pending).text : await pi.exited.then(() => "");
    await until(() => box.processes().length === 0);

    expect(box.git("status", "--short")).toBe("");
    expect(log(box).includes("two")).toBe(stage === "merging");
    if (stage === "preparing" || stage === "merging") return;
    const text = told || (await box.start(["--continue"]).send("get_messages")).messages.at(-1).content;
    expect(box.git("-C", /\S+\/worktrees\/\S+\/two-\w+/.exec(text)[0], "log", "-1", "--format=%s")).toBe("two");
  });
});

describe("a flow merges only the units' own, finished work", () => {
  const repair = (box, pi, ...steps) => pi.tool("subagent_flow", { guidance: box.model.script(...steps) });

  test("a submodule that one unit moved stays moved, and the next is validated with it", async ({ box }) => {
    box.repository();
    const setUp = `git init -qb main ../lib; cd ../lib; echo 1 > l; ${COMMIT} 1; echo 2 > l; ${COMMIT} 2; cd ../project
      git -c protocol.file.allow=always submodule -q add ../lib lib; git -C lib checkout -q HEAD~; ${COMMIT} lib`;
    execFileSync("sh", ["-ec", setUp], { cwd: box.cwd, env: box.env });
    const bump = unit(box, "bump", {}, `git -C lib checkout -q main; touch bump; ${COMMIT} bump`);
    const result = await flow(box.start(), bump, unit(box, "two", { validation: sh("grep 2 lib/l") }));
    expect([stages(result), box.git("rev-parse", "HEAD:lib")]).toEqual([
      ["merged", "merged"],
      box.git("-C", "lib", "rev-parse", "main"),
    ]);
  });

  test("conflicts that have no markers are not taken for resolved", async ({ box }) => {
    box.repository({ "a.bin": "\0", "old.txt": "x\n" });
    const pi = box.start();
    const one = unit(box, "one", {}, `printf '\\0one' > a.bin; rm old.txt; touch one; ${COMMIT} one`);
    await flow(pi, one, unit(box, "two", {}, `printf '\\0two' > a.bin; echo y >> old.txt; touch two; ${COMMIT} two`));
    const result = await repair(box, pi, "I could not resolve these.");
    expect([stages(result), log(box)]).toEqual([
      ["merged", "failed"],
      ["one", "Start"],
    ]);
    expect(result.text).toContain("Conflicts are not resolved in: a.bin, old.txt.");
  });

  test("the conflicts of several commits are all shown in the one repair", async ({ box }) => {
    box.repository({ a: "a\n", b: "b\n" });
    const pi = box.start();
    const one = unit(box, "a", {}, `echo one | tee a b; ${COMMIT} one`);
    await flow(pi, one, unit(box, "b", {}, `echo two > a; ${COMMIT} first; echo two > b; ${COMMIT} second`));
    const result = await repair(box, pi, bash("echo both | tee a b"), "Resolved.");
    expect([stages(result), box.read("a") + box.read("b"), box.git("log", "-1", "--format=%B")]).toEqual([
      ["merged", "merged"],
      "both\nboth\n",
      "first\n\nsecond",
    ]);
  });

  test("a branch of the user's that a unit checked out is neither merged nor moved", async ({ box }) => {
    box.repository();
    box.git("checkout", "-qb", "experiment");
    box.commit({ unfinished: "" }, "Unfinished");
    box.git("checkout", "-q", "main");
    const result = await flow(box.start(), unit(box, "one", {}, "git checkout -q experiment; touch one"));
    expect([stages(result), log(box), log(box, "experiment")]).toEqual([
      ["blocked"],
      ["Start"],
      ["Unfinished", "Start"],
    ]);
  });

  test("untracked files in .pi, beside a .gitignore of any kind, are no unit's work", async ({ box }) => {
    box.repository({ ".pi/.gitignore": "cache/\n" });
    box.write(".pi/notes.md", "private");
    box.write(".pi/npm/.gitignore", "*\n!.gitignore\n");
    box.write("skills/a/SKILL.md", "private");
    symlinkSync("../skills", join(box.cwd, ".pi/linked"));
    const result = await flow(
      box.start(),
      unit(box, "one", {}, `echo more >> .pi/.gitignore; touch one; ${COMMIT} one`),
    );
    expect([stages(result), box.git("show", "--format=", "--name-only")]).toEqual([["merged"], ".pi/.gitignore\none"]);
  });

  test("what a filter strips from the user's file is kept in the trash", async ({ box }) => {
    box.repository({ ".gitattributes": "nb filter=strip\n", nb: "1\n" });
    box.git("config", "filter.strip.clean", "sed /^OUT/d");
    box.write("nb", "OUT user\n1\n");
    box.git("add", "nb");
    const { text } = await flow(box.start(), unit(box, "nb", {}, "echo 2 >> nb"));
    expect([box.read("nb"), box.read(join(/before in: (.*)/.exec(text)[1], "nb"))]).toEqual([
      "1\n2\n",
      "OUT user\n1\n",
    ]);
  });

  test("while it is blocked, a unit can be discarded, and the others go on", async ({ box }) => {
    box.repository();
    const pi = box.start();
    const blocked = await flow(pi, unit(box, "one", { validation: sh("false") }), unit(box, "two"));
    expect((await pi.tool("subagent_control", { action: "discard", id: leftBranch(blocked) })).isError).toBe(false);
    expect([stages(await repair(box, pi)), log(box)]).toEqual([
      ["stopped", "merged"],
      ["two", "Start"],
    ]);
  });
});
