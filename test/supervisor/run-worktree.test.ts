import { execSync } from "node:child_process";
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { bash, call, delegate, gate } from "../support/model.ts";
import { until } from "../support/sandbox.ts";
import { test } from "../support/test.ts";

const working = (box, command, more = {}) => ({
  agent: "implementer",
  ...more,
  prompt: box.model.script(bash(command), ({ last }) => last.trim()),
});
const inWorktree = async (box, pi, command, more) => (await pi.delegate(working(box, command, more))).details.runs[0];
const branches = (box) => box.git("branch", "--format=%(refname:short)").split("\n");
const apply = (box, { worktree }, command = worktree.apply) => execSync(command, { env: box.env });

describe("isolation: worktree", () => {
  test("starts from what the user sees, leaves that alone, and reports the child's work alone", async ({ box }) => {
    box.repository({ "a.txt": "a\n", "gone.txt": "x\n", ".gitignore": "secret\n" });
    box.write("a.txt", "stashed\n");
    box.git("stash", "-q");
    box.write("a.txt", "staged\n");
    box.git("add", "a.txt");
    box.git("rm", "-q", "gone.txt");
    for (const [name, text] of [
      ["a.txt", "edited\n"],
      ["new.txt", "untracked\n"],
      ["secret", "s"],
    ])
      box.write(name, text);
    const state = () => [
      readFileSync(join(box.cwd, ".git/index"), "hex"),
      box.git("--no-optional-locks", "status", "--short"),
      box.git("stash", "list"),
      box.git("rev-parse", "HEAD"),
    ];
    const before = state();

    const { text, details } = await box
      .start()
      .delegate(working(box, "ls; cat a.txt new.txt; echo more >> new.txt; printf '\\0\\1' > é.bin"));
    const [run] = details.runs;
    expect(run.output).toBe("a.txt\nnew.txt\nedited\nuntracked");
    expect(text).toContain(`Worktree: ${box.agentDir}/worktrees/project-`);
    expect(run.worktree.summary).toMatch(/^ new.txt +\| +1 \+\n é.bin +\| Bin 0 -> 2 bytes\n 2 files changed/);
    expect(state()).toEqual(before);
    apply(box, run);
    expect([box.read("new.txt"), box.read("é.bin")]).toEqual(["untracked\nmore\n", "\0\x01"]);
  });

  test("makes eight at once, and removes those that stay unchanged", async ({ box }) => {
    box.repository();
    box.write("dirty.txt", "x");
    const { details } = await box
      .start()
      .delegate(...Array.from({ length: 8 }, (_, index) => working(box, index === 3 ? "pwd; touch made" : "pwd")));
    expect(new Set(details.runs.map(({ outcome, output }) => outcome === "completed" && output)).size).toBe(8);
    expect(branches(box)).toEqual(["main", details.runs[3].worktree.branch]);
    expect(readdirSync(join(details.runs[3].worktree.path, ".."))).toHaveLength(1);
    expect(box.git("status", "--short")).toBe("?? dirty.txt");
  });

  test.for([
    ["commits on a detached HEAD", "git checkout -q --detach; echo b > b.txt; git add .; git commit -qm B"],
    ["commits on a branch of its own", "git checkout -qb mine; echo b > b.txt; git add .; git commit -qm B"],
    [
      "cannot commit for a failing hook",
      "echo b > b.txt; git add .; git commit -m B",
      (box) => chmodSync(box.write(".git/hooks/pre-commit", "#!/bin/sh\nexit 1"), 0o755),
    ],
    [
      "cannot sign",
      "echo b > b.txt; git add .; git commit -m B",
      (box) => box.write(join(box.home, ".gitconfig"), "[commit]\ngpgsign = true\n[gpg]\nprogram = false\n"),
    ],
    [
      "has no identity",
      "echo b > b.txt; git add .; git commit -m B",
      (box) =>
        box.write(join(box.home, ".gitconfig"), "[user]\nuseConfigOnly = true\n[status]\nshowUntrackedFiles = no\n"),
    ],
  ])("has all the work on its branch when the child %s", async ([, command, prepare], { box }) => {
    box.repository();
    box.write("dirty.txt", "x");
    prepare?.(box);
    const run = await inWorktree(box, box.start(), command);
    expect(box.git("show", `${run.worktree.branch}:b.txt`)).toBe("b");
    apply(box, run);
    expect(box.read("b.txt")).toBe("b\n");
  });

  test("keeps commits that the child walked away from, ignored files that it made, and a tree that it cut off from git", async ({
    box,
  }) => {
    box.repository({ ".gitignore": "out/\n.pi/\n" });
    const commands = [
      "echo b > b; git add .; git commit -qm Left; git checkout -q HEAD~",
      "mkdir out .pi; echo r | tee out/report .pi/prompt.md",
      "echo w > work; echo broken > .git",
    ];
    const [walked, ignored, broken] = (
      await box.start().delegate(...commands.map((command) => working(box, command)))
    ).details.runs.map((run) => run.worktree);
    expect(box.git("log", "--format=%s", walked.branch)).toContain("Left");
    expect([ignored.summary, box.read(join(ignored.path, "out/report"))]).toEqual([
      "Only in the worktree: .pi/, out/",
      "r\n",
    ]);
    expect([broken.damaged, box.read(join(broken.path, "work"))]).toEqual([true, "w\n"]);
  });

  test("returns a conversation to its worktree, or gives it a new one", async ({ box }) => {
    box.repository();
    const pi = box.start();
    const session = { session: "-a b/ü" };
    await inWorktree(box, pi, "true", session);
    const first = await inWorktree(box, pi, "echo 1 > one", session);
    const second = await inWorktree(box, pi, "cat one; echo 2 > two", session);
    expect([second.output, second.worktree.path, second.session.created]).toEqual(["1", first.worktree.path, false]);
    expect(second.worktree.summary).toContain("2 files changed");
    apply(box, first, first.worktree.apply.replace(first.worktree.branch, `${first.worktree.branch}~`));
    apply(box, second, second.worktree.applyNew);
    expect(box.read("one") + box.read("two")).toBe("1\n2\n");
    box.git("clean", "-qf", "one", "two");
    box.git("worktree", "remove", first.worktree.path);
    expect((await inWorktree(box, pi, "ls", session)).output).toBe("a.txt");
    expect(box.git("show", `${branches(box)[1]}:two`)).toBe("2");
  });

  test("works below the root, from a linked worktree, in folders with awkward names", async ({ box }) => {
    box.repository({ "-sub dir/é/x.txt": "x\n" });
    const linked = join(box.root, "it's linked");
    box.git("worktree", "add", "-qb", "side", linked);
    const run = await inWorktree(box, box.start([], { cwd: linked }), "pwd; echo y >> x.txt", { cwd: "-sub dir/é" });
    expect(run.output).toBe(join(run.worktree.path, "-sub dir/é"));
    expect(run.worktree.path).toContain("/worktrees/it-s-linked-");
    apply(box, run);
    expect(box.read(join(linked, "-sub dir/é/x.txt"))).toBe("x\ny\n");
  });

  test("has the user's submodules, and keeps work done in one", async ({ box }) => {
    box.repository({ "lib.txt": "lib\n" });
    box.git("clone", "-q", ".", "../lib");
    box.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", join(box.root, "lib"), "vendor");
    box.commit({});
    const pi = box.start();
    expect(await inWorktree(box, pi, "cat vendor/lib.txt")).toEqual(
      expect.not.objectContaining({ worktree: expect.anything() }),
    );
    const { worktree, output } = await inWorktree(box, pi, "cat vendor/lib.txt; echo changed > vendor/lib.txt");
    expect([output, worktree.summary]).toEqual(["lib", "Only in the worktree: vendor/lib.txt"]);
    expect([box.read("vendor/lib.txt"), box.git("status", "--short")]).toEqual(["lib\n", ""]);
  });

  test("keeps the project's permission gates, though git ignores them", async ({ box }) => {
    box.repository({ ".gitignore": ".pi/\n" });
    box.write(
      ".pi/extensions/gate.ts",
      'export default (pi) => pi.on("tool_call", ({ toolName }) => (toolName === "bash" ? { block: true, reason: "Gated." } : undefined));',
    );
    const run = await inWorktree(box, box.start(["--approve"]), "touch x");
    expect([run.output, run.worktree, branches(box)]).toEqual(["Gated.", undefined, ["main"]]);
  });

  test("runs worktreeSetup first, and fails the call with its output", async ({ box }) => {
    box.repository({ ".gitignore": "deps\n" });
    box.configure({ worktreeSetup: ["sh", "-c", "echo installed | tee deps lockfile"] });
    expect(await inWorktree(box, box.start(), "cat deps")).toMatchObject({ output: "installed" });
    box.configure({ worktreeSetup: ["sh", "-c", "echo no network; exit 7"] });
    expect((await inWorktree(box, box.start(), "true")).cause).toMatch(
      /^worktreeSetup failed.*exit code 7.*\nno network$/s,
    );
    box.configure({ worktreeSetup: ["sleep", "600"] });
    expect((await inWorktree(box, box.start(), "true", { timeout: 2 })).cause).toBe("Timed out after 2 s (Preparing).");
    expect(branches(box)).toEqual(["main"]);
    await until(() => box.processes().length === 0);
  });

  test("finishes a set-up that failed half-way, on the conversation's next call", async ({ box }) => {
    box.repository();
    box.configure({ worktreeSetup: ["sh", "-c", "test -f half || { touch half; exit 1; }"] });
    const pi = box.start();
    expect((await inWorktree(box, pi, "ls", { session: "s" })).cause).toContain("The worktree is kept at");
    expect((await inWorktree(box, pi, "ls", { session: "s" })).output).toBe("a.txt\nhalf");
  });

  test("says where the work is after Escape, and after Pi died", async ({ box }) => {
    box.repository();
    const first = box.start();
    const begin = async (name) => {
      const pending = first.delegate(working(box, `echo w > ${name}; sleep 600`));
      pending.catch(() => {});
      return { pending, file: await until(() => box.files(box.agentDir, new RegExp(`${name}$`))[0]) };
    };
    const { pending } = await begin("escaped");
    await first.send("abort");
    expect((await pending).text).toMatch(/stopped:.*Worktree: .*escaped \| 1 \+/s);
    const { file } = await begin("crashed");
    first.process.kill("SIGKILL");
    const { messages } = await box.start(["--continue"]).send("get_messages");
    expect(messages.at(-1).content).toContain(`Worktree: ${join(file, "..")} `);
    expect(existsSync(file)).toBe(true);
  });

  test("is there for any agent that a call asks it for, on a branch named after the call", async ({ box }) => {
    box.repository();
    box.git("init", "-q", "fresh");
    const asked = { agent: "general", isolation: "worktree", name: "Fix the --login" };
    const { text } = await box.start().delegate(working(box, "touch b", asked));
    expect(text).toMatch(/\(branch subagent\/Fix-the-login-\w{8}\).*Note: Left out of its worktree: fresh\/$/s);
    expect(existsSync(join(box.cwd, "b"))).toBe(false);
  });

  test("is the one that a cwd lies in, with no other made", async ({ box }) => {
    box.repository({ "sub/a.txt": "a\n" });
    const pi = box.start();
    const { worktree } = await inWorktree(box, pi, "touch one");
    const second = await inWorktree(box, pi, "pwd; touch two", { cwd: join(worktree.path, "sub") });
    expect([second.output, branches(box)]).toEqual([join(worktree.path, "sub"), ["main", worktree.branch]]);
    expect(second.worktree.summary).toMatch(/one.*sub\/two/s);
  });

  test("fails a run whose worktree is deleted, and no commit reaches another repository", async ({ box }) => {
    const start = box.repository();
    box.git("init", "-q", box.home);
    box.write("a.txt", "uncommitted\n");
    const late = gate(call("write", { path: "b.txt", content: "b" }));
    const prompt = box.model.script(late, bash("git add -A; git commit -m Late"), ({ last }) => last);
    const pending = box.start().delegate({ agent: "implementer", prompt });
    await late.reached;
    rmSync(join(box.agentDir, "worktrees"), { recursive: true });
    late.open();
    expect((await pending).text).toMatch(/^0\/1 succeeded.*was deleted.*not a git repository/s);
    const state = [box.git("rev-parse", "main"), box.git("status", "--short"), box.git("-C", box.home, "ls-files")];
    expect(state).toEqual([start, " M a.txt", ""]);
  });

  test.for(["general", "worker"])("names those of the children of a %s, also after Escape", async (agent, { box }) => {
    box.repository();
    box.agent("worker", "isolation: worktree");
    const pi = box.start();
    const calls = [working(box, "touch finished"), working(box, "touch unfinished; sleep 600")];
    const pending = pi.delegate({ agent, prompt: box.model.script(...calls.map((each) => delegate(each))) });
    await until(() => box.files(box.agentDir, /unfinished$/)[0]);
    await pi.send("abort");
    const named = Array.from((await pending).text.matchAll(/\(branch (\S+)\)/g), ([, branch]) => branch);
    expect(named.toSorted()).toEqual(branches(box).slice(1));
    for (const id of named) await pi.tool("subagent_control", { action: "apply", id });
    expect(box.git("status", "--short")).toBe("?? finished\n?? unfinished");
  });

  test("has the AGENTS.md files above the project and the ignored ones in it", async ({ box }) => {
    box.repository({ ".gitignore": "/AGENTS.md\n", "sub/AGENTS.md": "Tracked rule." });
    box.write("../AGENTS.md", "Rule above.");
    box.write("AGENTS.md", "Ignored rule.");
    box.write(join(box.home, "AGENTS.md"), "Unrelated rule.");
    const prompt = box.model.script(({ system }) => system.match(/\w+ rule\.|Rule above\./g).join(" "));
    const { details } = await box.start().delegate({ agent: "implementer", cwd: "sub", prompt });
    expect(details.runs[0].output).toBe("Rule above. Ignored rule. Tracked rule.");
  });

  test.for([
    ["trusted", true, "Gated."],
    ["untrusted", undefined, "ran"],
  ])("is as %s as the folder that it stands for", async ([, trusted, output], { box }) => {
    const blocks = 'export default (pi) => pi.on("tool_call", () => ({ block: true, reason: "Gated." }));';
    box.repository({ "sub/.pi/extensions/gate.ts": blocks });
    box.write(join(box.agentDir, "trust.json"), { [box.cwd]: trusted, [box.home]: !trusted });
    expect((await inWorktree(box, box.start(), "echo ran", { cwd: "sub" })).output).toBe(output);
  });

  test("works in place, and says so, outside git and before the first commit", async ({ box }) => {
    const pi = box.start();
    for (const prepare of [() => {}, () => box.git("init", "-q")]) {
      prepare();
      expect((await pi.delegate(working(box, "pwd"))).text).toContain(
        `completed:\n${box.cwd}\nNote: It worked in place`,
      );
    }
  });
});

test("a child's death does not cut short the git command that it runs for its own child", async ({ box }) => {
  box.repository({ ".gitattributes": "a.txt filter=slow\n", "a.txt": "a\n" });
  const [began, go, ended] = ["began", "go", "ended"].map((name) => join(box.root, name));
  box.git(
    "config",
    "filter.slow.smudge",
    `touch ${began}; until [ -e ${go} ]; do sleep 0.1; done; touch ${ended}; cat`,
  );
  const prompt = box.model.script(delegate({ agent: "implementer", prompt: "x" }));
  const result = box.start().delegate({ agent: "general", prompt });
  await until(() => existsSync(began));
  process.kill(box.children()[0].pid, "SIGKILL");
  expect((await result).text).toContain("killed by SIGKILL");
  box.write(go, "");
  await until(() => existsSync(ended));
});
