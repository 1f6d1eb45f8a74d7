import { existsSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterEach, expect, vi } from "vitest";
import { deleteFolder, moveToTrash, sweepTrash } from "../src/trash.ts";
import { until } from "./support/sandbox.ts";
import { test } from "./support/test.ts";

afterEach(() => {
  vi.useRealTimers();
});

test("the trash keeps a file for 14 days, and never sweeps what it did not make", async ({ box }) => {
  vi.setSystemTime("2030-01-01T23:59:00Z");
  const path = await moveToTrash(box.agentDir, box.write("my notes.txt", "text"));
  const foreign = box.write(join(dirname(path), "../mine.txt"), "");
  vi.setSystemTime("2030-01-15T23:59:00Z");
  await sweepTrash(box.agentDir);
  expect([box.read(path), readdirSync(box.cwd)]).toEqual(["text", []]);
  vi.setSystemTime("2030-01-16T00:00:00Z");
  await sweepTrash(box.agentDir);
  expect([existsSync(dirname(path)), existsSync(foreign)]).toEqual([false, true]);
});

test("deleting a folder leaves what its links point at", async ({ box }) => {
  box.write("packages/a.js", "a");
  mkdirSync(join(box.cwd, "doomed"));
  symlinkSync(join(box.cwd, "packages"), join(box.cwd, "doomed/link"), "junction");
  await deleteFolder(box.agentDir, join(box.cwd, "doomed"));
  expect(readdirSync(box.cwd)).toEqual(["packages"]);
  await until(() => readdirSync(join(box.agentDir, "subagent-trash")).join() === ".gitignore");
  expect(box.read("packages/a.js")).toBe("a");
});
