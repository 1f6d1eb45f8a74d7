// The files in fixtures/version-1 were written by commit 4c56006, and never change. Only their paths are placeholders.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { expect } from "vitest";
import { results } from "../support/background.ts";
import { ROOT } from "../support/pi.ts";
import { openTerminal } from "../support/terminal.ts";
import { test } from "../support/test.ts";

const FIXTURES = join(ROOT, "test/fixtures/version-1");

/** Lays the files out as that release would have for this project, and returns the arguments that open the parent. */
function restore(box) {
  const sessions = join(box.root, "sessions");
  const journal = readFileSync(join(FIXTURES, "parent.jsonl"), "utf8");
  const [, storedId] = /"session":"api".*?"id":"subagent\.(\w+)"/.exec(journal);
  const derived = `["pi-subagent/v1","parent-1","${box.cwd}","helper","api"]`;
  const id = createHash("sha256").update(derived).digest("hex").slice(0, 32);
  const fill = (text) =>
    text.replaceAll("$SESSIONS", sessions).replaceAll("$PROJECT", box.cwd).replaceAll(storedId, id);
  for (const file of box.files(FIXTURES, /\.jsonl$/))
    box.write(join(sessions, fill(relative(FIXTURES, file))), fill(readFileSync(file, "utf8")));
  box.agent("helper", "tools: []");
  return ["--session", join(sessions, "parent.jsonl")];
}

test("the first release's handles and ids continue, and its crashed run is reported", async ({ box }) => {
  const pi = box.start(restore(box));
  expect(await results(pi)).toEqual([expect.stringContaining("stopped:\nStopped because Pi died while it ran.")]);
  const { runs } = await pi.control({ action: "observe" });
  expect(runs.map(({ name, outcome }) => `${name}: ${outcome}`)).toEqual([
    "api: completed",
    "broken: failed",
    "cut short: stopped",
  ]);
  const recall = box.model.script(({ users }) => users[0]);
  expect((await pi.delegate({ agent: "helper", session: "api", prompt: recall })).text).toContain(
    "completed:\nRemember plum.",
  );
  await pi.control({ action: "message", id: runs[2].id, message: recall });
  expect((await pi.control({ action: "observe", id: runs[2].id, timeoutSeconds: 60 })).output).toBe("Remember pear.");
});

test("the first release's blocks still draw", async ({ box }) => {
  const terminal = await openTerminal(box, { args: restore(box) });
  expect(
    await terminal.shows(/✓ helper +api/, "I will.", /✗ helper +broken/, "In the background: cut short"),
  ).not.toContain("Error");
});
