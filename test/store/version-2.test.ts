// fixtures/version-2.json has the files that commit cb4b9a5 wrote, and never changes. Only paths and a date are placeholders.
import { chmodSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect } from "vitest";
import { filesOf } from "../git/fixture.ts";
import { bash } from "../support/model.ts";
import { ROOT } from "../support/pi.ts";
import { test } from "../support/test.ts";

/** Lays out a project with two kept worktrees and a discarded one, and starts Pi in the session that made them. */
function restore(box) {
  const files = JSON.parse(readFileSync(join(ROOT, "test/fixtures/version-2.json"), "utf8"));
  const fill = (text) => text.replaceAll("$ROOT", box.root).replace("$TODAY", new Date().toISOString().slice(0, 10));
  for (const [name, { text, base64, link, executable }] of Object.entries(files)) {
    const path = join(box.root, fill(name));
    mkdirSync(dirname(path), { recursive: true });
    if (link) symlinkSync(fill(link), path);
    else box.write(path, base64 ? Buffer.from(base64, "base64") : fill(text));
    if (executable) chmodSync(path, 0o755);
  }
  box.write(join(box.home, ".gitconfig"), "[user]\nname = Test\nemail = test@example.com\n");
  box.agent("helper", "isolation: worktree");
  return box.start(["--session", box.files(join(box.root, "sessions"), /^[^/]*\.jsonl$/)[0]]);
}

test("its worktrees continue with packages of their own, apply and go, and the user's packages stay", async ({
  box,
}) => {
  const pi = restore(box);
  const packages = () => ["node_modules", "web/node_modules"].map((folder) => filesOf(join(box.cwd, folder)));
  const before = packages();
  const [kept, untouched] = (await pi.control({ action: "observe" })).runs;
  const command = `node_modules/.bin/tool; cat one.txt
    for file in node_modules/dep/index.js web/node_modules/lib/index.js; do echo broken >> $file; done; ls .. | grep -v packages`;
  const prompt = box.model.script(bash(command), ({ users, last }) => `${users[0]}\n${last}`);
  const { text } = await pi.delegate({ agent: "helper", session: "kept", prompt });
  expect(text).toMatch(
    /completed:\nBuild kept.\ntool\none\n(helper-\w+\n){2}\n?Worktree.*Only in the worktree: own.key\n/s,
  );

  await pi.tool("subagent_control", { action: "apply", id: kept.id, commit: true, message: "Two" });
  await pi.tool("subagent_control", { action: "apply", id: untouched.id });
  expect(box.git("log", "--format=%s")).toBe("Two\nOne\nStart");
  expect([box.git("status", "--short"), box.git("branch")]).toEqual([" M a.txt\n?? three.txt", "* main"]);
  expect(packages()).toEqual(before);
});

test("its trash is kept, and gives the work back", async ({ box }) => {
  await restore(box).control({ action: "observe" });
  const [bundle] = box.files(join(box.agentDir, "subagent-trash"), /commits.bundle$/);
  box.git("fetch", "-q", bundle, "refs/heads/*:refs/heads/back/*");
  const branch = box.git("branch", "--list", "--format=%(refname)", "back/*");
  expect([box.git("show", `${branch}:four.txt`), box.read(join(bundle, "../files/lost.key"))]).toEqual(["four", "k\n"]);
});
