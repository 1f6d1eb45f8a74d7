// A child's session file. For named sessions the ID and the place are a stored format: see docs/sessions.md.

import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readFile, rm, truncate } from "node:fs/promises";
import { dirname, join } from "node:path";
import { CURRENT_SESSION_VERSION, type SessionEntry } from "@earendil-works/pi-coding-agent";
import { digest } from "../digest.ts";
import { replaceFile } from "../files.ts";
import { FORK_MESSAGE, type ForkPoint } from "../guest/protocol.ts";
import type { Scratch } from "../scratch.ts";

export interface SessionFile {
  id: string;
  file: string;
  /** Whether the file outlasts the parent session. */
  kept: boolean;
}

/** A session file, as one run found it. */
export interface Conversation extends SessionFile {
  cwd: string;
  created: boolean;
  /** What a new conversation started from. */
  context?: "empty" | "parent";
}

export interface ParentSession {
  sessionId: string;
  /** Absent when the session is not saved. */
  sessionFile?: string;
  /** The current branch, up to the message that delegates. */
  history: SessionEntry[];
}

/** What a conversation is created from, if it does not exist yet. */
interface ConversationOptions {
  cwd: string;
  title: string;
  context: "empty" | "parent";
  /** Whether a copy of the parent's history keeps the parent's prompt and tool declarations, for the cache. */
  sharesCache: boolean;
  parent: ParentSession;
}

export function namedSession(parent: ParentSession, cwd: string, agent: string, handle: string): SessionFile {
  return keptSession(parent, `subagent.${digest(["pi-subagent/v1", parent.sessionId, cwd, agent, handle], 32)}`);
}

export function unnamedSession(parent: ParentSession, kept: boolean, scratch: Scratch): SessionFile {
  const id = `subagent.${randomUUID().replaceAll("-", "")}`;
  return kept ? keptSession(parent, id) : { id, file: join(scratch.dir, `${id}.jsonl`), kept };
}

/** The file lies two folders down: `pi -c` looks in the session folder itself, and `pi -r` may look one below it. */
export function keptSession({ sessionFile, sessionId }: ParentSession, id: string): SessionFile {
  if (!sessionFile) throw new Error("A lasting conversation needs a saved parent session.");
  return { id, file: join(dirname(sessionFile), "subagents", sessionId, `${id}.jsonl`), kept: true };
}

/** Readies the file for `pi --session`. `undo` puts it back as it was, for a child that is never prompted. */
export async function openConversation(session: SessionFile, options: ConversationOptions) {
  const { file } = session;
  const { cwd, context } = options;
  let content = existsSync(file) ? await readFile(file) : Buffer.of();
  if (!content.includes('"role":')) {
    await mkdir(dirname(file), { recursive: true });
    await replaceFile(file, firstEntries(session, options));
    return { conversation: { ...session, cwd, created: true, context }, undo: () => rm(file, { force: true }) };
  }

  // Pi works in the header's cwd, which differs when the agent's isolation was edited since the last run.
  const headerEnd = content.indexOf("\n");
  const header = JSON.parse(content.toString("utf8", 0, headerEnd));
  if (header.cwd !== cwd) {
    content = Buffer.concat([Buffer.from(JSON.stringify({ ...header, cwd })), content.subarray(headerEnd)]);
    await replaceFile(file, content);
  }
  // Pi only appends, except that it rewrites a file of an older version as it opens it.
  const { length } = content;
  const undo = async () => (header.version === CURRENT_SESSION_VERSION ? truncate(file, length) : undefined);
  return { conversation: { ...session, cwd, created: false }, undo };
}

function firstEntries({ id }: SessionFile, { cwd, title, context, sharesCache, parent }: ConversationOptions): string {
  const timestamp = new Date().toISOString();
  const history = context === "parent" ? [...parent.history] : [];
  const next = () => ({ id: randomUUID().slice(0, 8), parentId: history.at(-1)?.id ?? null, timestamp });
  if (sharesCache && history.length > 0) {
    // A fork of a fork finds the history under the key that the first parent used.
    const earlier = history.findLast((entry) => entry.type === "custom_message" && entry.customType === FORK_MESSAGE);
    const details =
      earlier && "details" in earlier ? earlier.details : ({ cacheKey: parent.sessionId } satisfies ForkPoint);
    const content = "A subagent takes over from here.";
    history.push({ type: "custom_message", ...next(), customType: FORK_MESSAGE, content, display: true, details });
  }
  const entries = [
    { type: "session", version: CURRENT_SESSION_VERSION, id, timestamp, cwd, parentSession: parent.sessionFile },
    ...history,
    { type: "session_info", ...next(), name: title },
  ];
  return entries.map((entry) => `${JSON.stringify(entry)}\n`).join("");
}
