import { execFileSync } from "node:child_process";
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test, vi } from "vitest";
import { createSandbox } from "../support/sandbox.ts";
import { SEEDED } from "../support/test.ts";
import { worktreesIn } from "./fixture.ts";

const TRACKED = ["a.txt", "dir/b.txt"];
const IGNORED = ["x.key", "out/y", ".pi/prompt.md"];
const FILES = [...TRACKED, "new.txt", "app/main.txt", ...IGNORED];
const LINES = Array.from({ length: 12 }, (_, line) => `line ${line}\n`).join("");

/** Each edit adds one line that occurs nowhere else, so a lost byte shows as a lost line. */
const edit = fc.record({ file: fc.constantFrom(...FILES), atTop: fc.boolean() });
const childStep = fc.oneof(
  edit,
  fc.constantFrom(
    "git add -A; git commit -qm Child",
    "git add -A; git commit -qm Child; git checkout -q --detach",
    "git add -A; git commit -qm Child; git checkout -q $BRANCH",
    "git add -A; git commit -qm Child; git checkout -q --detach main",
    "git checkout -qb side-$STEP",
    "git add -A",
    "git init -q app",
  ),
);
const userStep = fc.oneof(edit, edit, fc.constantFrom("git add -A", "git add -A; git commit -qm User"));
const story = fc.record({
  before: fc.array(userStep, { maxLength: 3 }),
  child: fc.array(childStep, { minLength: 2, maxLength: 10, size: "max" }),
  meanwhile: fc.array(userStep, { maxLength: 4 }),
  end: fc.constantFrom("apply", "apply", "discard"),
});

test("no line of the user's or the child's is lost", { timeout: 900_000 }, async () => {
  const property = fc.asyncProperty(story, async (steps) => {
    const box = await createSandbox();
    await check(box, steps).finally(box.close).finally(vi.unstubAllEnvs);
  });
  await fc.assert(property, { ...SEEDED, numRuns: Number(process.env.PROPERTY_RUNS ?? 40) });
});

async function check(box, { before, child, meanwhile, end }) {
  const worktrees = worktreesIn(box);
  box.repository({ ".gitignore": "*.key\nout/\n.pi/\n", ...Object.fromEntries(TRACKED.map((file) => [file, LINES])) });
  box.write(".pi/prompt.md", LINES);
  const users = play(box, box.cwd, "user-before", before);
  const worktree = await worktrees.open(box.cwd, { name: "work" });
  const childs = play(box, worktree.path, "child", child, worktree.branch);
  users.push(...play(box, box.cwd, "user-meanwhile", meanwhile));

  const read = (root, file) => (existsSync(join(root, file)) ? readFileSync(join(root, file), "utf8") : "");
  const files = () => FILES.map((file) => read(box.cwd, file));
  const gitState = () => [readFileSync(join(box.cwd, ".git/index"), "hex"), box.git("rev-parse", "main")];
  const [filesBefore, stateBefore] = [files(), gitState()];
  const present = childs.filter(({ file, line }) => read(worktree.path, file).includes(line));
  const result = await worktrees.close(worktree);
  expect(result?.summary ?? "").not.toMatch(/Kept as it is|not removed/);
  const outcome = result && (await worktrees[end](worktree).catch((error) => error));
  const isRefused = outcome instanceof Error;
  if (isRefused) expect(outcome.message).toMatch(/^Nothing was applied/);
  else expect(existsSync(worktree.path)).toBe(false);

  expect(gitState()).toEqual(stateBefore);
  if (isRefused || end === "discard") expect(files()).toEqual(filesBefore);
  for (const { file, line } of users) expect(read(box.cwd, file)).toContain(line);
  if (end === "apply" && !isRefused) {
    for (const { file, line } of present) if (!IGNORED.includes(file)) expect(read(box.cwd, file)).toContain(line);
  }

  // The rest must be in a place that the outcome names.
  const { trashed, otherBranches = [] } = outcome ?? {};
  for (const name of trashed?.branches ?? []) box.git("fetch", "-q", trashed.bundle, `${name}:${name}`);
  const named = isRefused ? (/are on: (.*)/.exec(result.summary)?.[1].split(", ") ?? []) : otherBranches;
  const refs = [...(isRefused ? [worktree.branch] : (trashed?.branches ?? [])), ...named];
  const history = refs.length > 0 ? box.git("log", "-p", "-m", ...refs) : "";
  const folder = trashed ? join(trashed.folder, "files") : worktree.path;
  for (const { file, line } of childs) expect(history + read(folder, file)).toContain(line);
}

/** Carries out the steps in `root`, and returns the lines that they added. */
function play(box, root, who, steps, branch = "") {
  return steps.flatMap((step, index) => {
    if (typeof step === "string") {
      // A command that git refuses, such as a commit of nothing, is part of the story.
      const env = { ...box.env, BRANCH: branch, STEP: String(index) };
      execFileSync("sh", ["-c", `${step}; true`], { cwd: root, env, stdio: "ignore" });
      return [];
    }
    const [path, line] = [join(root, step.file), `<${who} ${index}>`];
    if (step.atTop || !existsSync(path)) box.write(path, `${line}\n${existsSync(path) ? box.read(path) : ""}`);
    else appendFileSync(path, `${line}\n`);
    return { file: step.file, line };
  });
}
