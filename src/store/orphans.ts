// Children's conversations hold copies of their parent's history, so they must not outlive its file.

import { existsSync } from "node:fs";
import { open, readdir, stat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { codeOf } from "../errors.ts";
import { ignoreError, logError } from "../log.ts";
import { moveToTrash } from "../trash.ts";

/** A lock that was refreshed more recently belongs to a running child, whose parent may not have written its file yet. */
const LIVE_LOCK_MS = 60_000;

/** Moves the conversations whose parent session was deleted to the trash, in this and every other project. */
export async function trashOrphans(
  agentDir: string,
  sessionFile: string | undefined,
  sessionId: string,
): Promise<void> {
  const folders = new Set([
    ...(sessionFile ? [dirname(sessionFile)] : []),
    ...((await pathsIn(join(agentDir, "sessions")).catch(ignoreError("listing sessions"))) ?? []),
  ]);
  for (const folder of folders) {
    try {
      const conversations = await pathsIn(join(folder, "subagents"));
      const sessions = conversations.length > 0 ? await sessionFilesIn(folder) : [];
      const named = new Set([sessionId, ...sessions.map((file) => basename(file, ".jsonl").replace(/^[^_]*_/, ""))]);
      for (const dir of conversations.filter((each) => !named.has(basename(each)))) {
        if (await isOrphan(dir, sessions)) await moveToTrash(agentDir, dir);
      }
    } catch (error) {
      logError("looking for deleted sessions' conversations", error);
    }
  }
}

/** Pi names a session's file after its ID, but the user may have given it any name, or moved it. */
async function isOrphan(dir: string, sessions: string[]): Promise<boolean> {
  for (const lock of (await pathsIn(dir)).filter((path) => path.endsWith(".lock"))) {
    if (Date.now() - (await stat(lock)).mtimeMs < LIVE_LOCK_MS) return false;
  }
  const children = await sessionFilesIn(dir);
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

const sessionFilesIn = async (dir: string) => (await pathsIn(dir)).filter((path) => path.endsWith(".jsonl"));

async function pathsIn(dir: string): Promise<string[]> {
  const names = await readdir(dir).catch((error) =>
    /^ENO(ENT|TDIR)$/.test(codeOf(error) ?? "") ? [] : Promise.reject(error),
  );
  return names.map((name) => join(dir, name));
}
