import { chmodSync, existsSync, readFileSync, rmSync, statSync, symlinkSync, utimesSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { afterEach, expect, vi } from "vitest";
import { GIT_COMMANDS } from "../../src/guest/git-arguments.ts";
import { createGitRead } from "../../src/guest/git-read.ts";
import { SEEDED, test } from "../support/test.ts";

const SECRET = "the-secret-text";
afterEach(() => vi.unstubAllEnvs());

/** Resolves with the tool's text, or its error. */
function toolIn(box, cwd = box.cwd) {
  for (const name of ["HOME", "TMPDIR", "GIT_CONFIG_NOSYSTEM"]) vi.stubEnv(name, box.env[name]);
  return (args, signal) =>
    createGitRead()
      .execute("id", { args: typeof args === "string" ? args.split(" ") : args }, signal, undefined, {
        cwd,
      })
      .then(
        ({ content }) => content[0].text,
        (error) => `Error: ${error.message}`,
      );
}

const touch = (box, path) => utimesSync(join(box.cwd, path), 1e9, 1e9);
const stateOf = (box) =>
  box.files(box.root, /^(project|outside|home)/).map((file) => `${file} ${statSync(file).mtimeMs}`);

/** A repository whose every setting that can name a program names one that leaves a file behind. */
function trappedRepository(box) {
  const trap = box.write("../outside/trap.sh", `#!/bin/sh\ntouch "${box.root}/outside/ran"\ncat\n`);
  chmodSync(trap, 0o755);
  const secret = box.write("../outside/secret", `${SECRET}\n`);
  const attributes = "* diff=x filter=x=y merge=x\n";
  box.repository({ "a.txt": "a\n", "same.txt": "same\n", ".gitattributes": attributes });
  box.write("sub/.gitattributes", "* filter=inner\n");
  for (const args of ["init -q", "add .", "commit -qm Inner"]) box.git("-C", "sub", ...args.split(" "));
  symlinkSync("../outside", join(box.cwd, "link"));
  box.commit({ "a.txt": "b\n" });
  const signature = "\ngpgsig -----BEGIN PGP SIGNATURE-----\n x\n -----END PGP SIGNATURE-----\n\n";
  const signed = box.write("../commit", `${box.git("cat-file", "commit", "HEAD").replace("\n\n", signature)}\n`);
  box.git("update-ref", "HEAD", box.git("hash-object", "-wt", "commit", signed));

  box.write("a.txt", "c\n");
  for (const path of ["same.txt", "sub/.gitattributes"]) touch(box, path);
  chmodSync(box.write(".git/hooks/post-index-change", readFileSync(trap)), 0o755);
  box.git("-C", "sub", "config", "filter.inner.clean", trap);
  const programs =
    "core.pager core.fsmonitor diff.external diff.x.command diff.x.textconv filter.x=y.clean filter.x=y.smudge gpg.program";
  const settings = [
    ...programs.split(" ").map((key) => [key, trap]),
    ...["log.showSignature", "filter.x=y.required", "status.submoduleSummary"].map((key) => [key, "true"]),
    ...["blame.ignoreRevsFile", "diff.orderFile"].map((key) => [key, secret]),
    ["diff.submodule", "diff"],
    ["alias.go", `!${trap}`],
  ];
  for (const [key, value] of settings) box.git("config", key, value);
  vi.stubEnv("GIT_EXTERNAL_DIFF", trap);
  vi.stubEnv("GIT_TRACE", join(box.root, "outside/trace"));
  return { trap, secret };
}

test("everyday commands answer as git does, from a subfolder too", async ({ box }) => {
  box.repository({ "src/a.txt": "one\n", "same.txt": "same\n" });
  box.commit({ "src/a.txt": "one\n/api/two\n" }, "Second");
  box.git("tag", "v1");
  box.write("src/a.txt", "one\nthree\n");
  touch(box, "same.txt");
  const read = toolIn(box, join(box.cwd, "src"));
  const commands = `status -sb; diff; diff --name-only; diff -U0 HEAD~1 -- ../same.txt a.txt; diff --stat HEAD~1...HEAD;
    diff ${box.cwd}/src/a.txt; diff -- ${box.cwd}; log --oneline -n 1; log -p -S /api/ --format=%s; log -L 1,1:a.txt; show HEAD:same.txt;
    blame -s -L /one/,+1 a.txt; grep -n /api/ HEAD; shortlog -sn HEAD; describe --tags; branch -vv; branch --show-current; tag; ls-files;
    ls-tree -r HEAD; rev-parse --abbrev-ref HEAD; rev-list --count HEAD; merge-base HEAD HEAD~1; cat-file -p HEAD`;
  for (const command of commands.split(/;\s+/)) {
    expect(await read(command), command).toBe(box.git("-C", "src", ...command.split(" ")));
  }
  expect(await read("git --no-pager shortlog -s")).toMatch(/2\tTest/);
  expect(await read("grep absent")).toBe("(no output)\n[Exit code 1]");
  expect(await read("show nowhere")).toMatch(/^Error: fatal: ambiguous argument 'nowhere'/);
  expect(box.temporary()).toEqual([]);
});

test("it needs a repository, and ends with the call", async ({ box }) => {
  const read = toolIn(box);
  for (const name of ["a", "b"]) box.write(name, name);
  expect(await read("diff a b")).toMatch(/^Error: fatal: not a git repository/);
  box.repository();
  expect(await read("log", AbortSignal.abort())).toMatch(/^Error: .*aborted/);
  box.git("config", "core.worktree", box.root);
  expect(await read("grep --untracked a")).toMatch(/^Error: git_read cannot use/);
});

test("output is bounded", async ({ box }) => {
  box.repository({ lines: "line\n".repeat(1e6), wide: "日".repeat(1e6) });
  for (const name of ["lines", "wide"]) {
    const text = await toolIn(box)(`show HEAD:${name}`);
    expect(text).toMatch(/^(line|日).*\[Output cut/s);
    expect([Buffer.byteLength(text) < 52_000, text.split("\n").length <= 2002]).toEqual([true, true]);
  }
});

test.for([
  "commit -m x",
  "go",
  "-C .. status",
  "-c core.pager=x log",
  "help log",
  "log --help",
  "constructor",
  "",
  "diff --output=x",
  "diff --outp=x",
  "log --grep -- --output=x",
  "diff --no-index a b",
  "diff -pO../outside/secret",
  "diff --ext-diff",
  "show --textconv",
  "log --show-signature",
  "log --format=%G?",
  "status -v",
  "blame --contents a.txt a.txt",
  "blame -S a.txt a.txt",
  "blame --ignore-revs-file=a.txt a.txt",
  "grep -O a",
  "grep -nf a.txt",
  "ls-files -X a.txt",
  "cat-file --text HEAD:a.txt",
  "branch -D main",
  "tag -d v1",
  "diff ../outside/secret a.txt",
  "diff -- /dev/null a.txt",
  "diff ../project/link/secret a.txt",
  "blame link/secret",
])("%j is refused", async (args, { box }) => {
  trappedRepository(box);
  expect(await toolIn(box)(args)).toMatch(/^Error: (git_read (cannot run|does not allow)|".*" is outside)/);
});

test("a repository's settings run no program, and a partial clone fetches nothing", async ({ box }) => {
  const { trap } = trappedRepository(box);
  const read = toolIn(box);
  const before = stateOf(box);
  for (const args of [
    "status",
    "diff",
    "diff HEAD~1",
    "log -p",
    "show",
    "blame a.txt",
    "log -L1,1:a.txt",
    "ls-files -m",
  ]) {
    expect(await read(args), args).toMatch(/^(?!Error).*(a\.txt|Not Committed)/s);
  }
  expect(stateOf(box)).toEqual(before);

  box.git("config", "pretty.signed", "%G?");
  box.git("config", "remote.origin.url", box.cwd);
  box.git("config", "remote.origin.promisor", "true");
  box.git("config", "remote.origin.uploadpack", trap);
  const blob = box.git("rev-parse", "HEAD:a.txt");
  rmSync(join(box.cwd, ".git/objects", blob.slice(0, 2), blob.slice(2)));
  expect(await read("show HEAD:a.txt")).toMatch(/^Error/);
  await read("log --pretty=signed");
  expect(existsSync(join(box.root, "outside/ran"))).toBe(false);
});

test("no arguments make it write, run a program or read outside the repository", async ({ box }) => {
  const { trap, secret } = trappedRepository(box);
  const read = toolIn(box);
  const before = stateOf(box);
  const harmless =
    `-- -p -S -L -e -n -a -m -c -v -l -s -w -B -M --stat --all --cached --untracked --text --grep --format --sort
    --contains --merged --list HEAD HEAD~1 main new a.txt . sub link link/secret secret ../outside ../outside/secret
    ../project/link/secret ${secret} :/ :../outside/secret`.split(/\s+/);
  const harmful =
    `--output=new --no-index -O${trap} --contents -f -d -D --ext-diff --textconv --filters --dirty --submodule=diff
    --ignore-submodules=none --recurse-submodules --remerge-diff --no-list --pathspec-from-file=${secret}`.split(/\s+/);
  const argument = fc.oneof(
    { weight: 8, arbitrary: fc.constantFrom(...harmless) },
    { weight: 1, arbitrary: fc.constantFrom(...harmful) },
  );
  await fc.assert(
    fc.asyncProperty(
      fc.constantFrom(...GIT_COMMANDS, "diff", "diff"),
      fc.array(argument, { maxLength: 3 }),
      async (command, args) => {
        expect(await read([command, ...args])).not.toContain(SECRET);
      },
    ),
    { ...SEEDED, numRuns: 1000 },
  );
  expect(stateOf(box)).toEqual(before);
});

test("grep does not follow a link that took the place of a tracked folder", async ({ box }) => {
  box.repository({ "d/f": "inside\n", "e/g": "no secret\n" });
  box.write("../outside/f", `${SECRET}\n`);
  rmSync(join(box.cwd, "d"), { recursive: true });
  expect(await toolIn(box)("grep secret")).toBe("e/g:no secret");
  symlinkSync("../outside", join(box.cwd, "d"));
  const refusal = 'Error: git_read cannot grep, because a link leads "d/f" outside the repository.';
  expect(await toolIn(box)("grep secret")).toBe(refusal);
  expect(await toolIn(box, join(box.cwd, "e"))("grep secret -- :/")).toBe(refusal);
});

test("grep works however many tracked files are deleted", async ({ box }) => {
  const gone = Array.from({ length: 600 }, (_, index) => [`gone/${"x".repeat(200)}${index}`, ""]);
  box.repository({ ...Object.fromEntries(gone), kept: "found\n" });
  rmSync(join(box.cwd, "gone"), { recursive: true });
  expect(await toolIn(box)("grep found")).toBe("kept:found");
});
