// Children's conversations hold copies of their parent's history, so they must not outlive its file.

import { existsSync } from "node:fs";
import { open, readdir, stat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { isFolder } from "../files.ts";
import { ignoreError } from "../log.ts";
import { moveToTrash } from "../trash.ts";

/** A lock that was refreshed more recently belongs to a running child, whose parent may not have written its file yet. */
const LIVE_LOCK_MS = 60_000;

/** Moves the conversations whose parent session was deleted to the trash, in this and every other project. */
export async function trashOrphans(agentDir: string, sessionFile: string | undefined, sessionId: string) {
  const folders = new Set(await pathsIn(join(agentDir, "sessions")));
  if (sessionFile) folders.add(dirname(sessionFile));
  for (const folder of folders) {
    await trashOrphansIn(folder, agentDir, sessionId).catch(ignoreError("looking for deleted sessions' conversations"));
  }
}

async function trashOrphansIn(folder: string, agentDir: string, sessionId: string): Promise<void> {
  const conversations = await pathsIn(join(folder, "subagents"));
  const sessions = conversations.length > 0 ? await pathsIn(folder, ".jsonl") : [];
  const named = new Set([sessionId, ...sessions.map((file) => basename(file, ".jsonl").replace(/^[^_]*_/, ""))]);
  for (const dir of conversations.filter((each) => !named.has(basename(each)))) {
    if (await isOrphan(dir, sessions)) await moveToTrash(agentDir, dir);
  }
}

/** Pi names a session's file after its ID, but the user may have given it any name, or moved it. */
async function isOrphan(dir: string, sessions: string[]): Promise<boolean> {
  for (const lock of await pathsIn(dir, ".lock")) {
    if (Date.now() - (await stat(lock)).mtimeMs < LIVE_LOCK_MS) return false;
  }
  const children = await pathsIn(dir, ".jsonl");
  for (const file of children) if (existsSync((await headerOf(file)).parentSession ?? "")) return false;
  for (const file of sessions) if ((await headerOf(file)).id === basename(dir)) return false;
  return children.length > 0;
}

async function headerOf(file: string): Promise<{ id?: string; parentSession?: string }> {
  const handle = await open(file);
  try {
    for await (const line of handle.readLines()) return JSON.parse(line);
    return {};
  } finally {
    await handle.close();
  }
}

async function pathsIn(dir: string, ending = ""): Promise<string[]> {
  const names = isFolder(dir) ? await readdir(dir) : [];
  return names.filter((name) => name.endsWith(ending)).map((name) => join(dir, name));
}
