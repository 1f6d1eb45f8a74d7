import { existsSync } from "node:fs";
import type { Agent } from "../agents/agent.ts";
import { isInside, movedPath, resolvePath } from "../paths.ts";
import { keptSession, namedSession, type SessionFile } from "../store/session-file.ts";
import { type Call, handleOf } from "./call.ts";
import type { Parent } from "./parent.ts";

/** A handle's ID is derived from its folder. After the project has moved, the handle keeps the ID that it had. */
export function sessionFor(call: Call, agent: Agent, cwd: string, parent: Parent): SessionFile | undefined {
  const handle = handleOf(call);
  if (!handle) return undefined;
  const derived = namedSession(parent, cwd, agent.name, handle);
  if (existsSync(derived.file)) return derived;
  const earlier = parent.conversations.find(
    (each) => each.agent === agent.name && each.handle === handle && currentPath(each.cwd ?? ".", parent) === cwd,
  );
  return earlier ? keptSession(parent, earlier.id) : derived;
}

/** Where a `cwd` of an earlier call is now, should the project have moved since. */
export function currentPath(written: string, { cwd, workFolder = cwd, originalCwd }: Parent): string {
  const path = resolvePath(written, workFolder);
  return !existsSync(path) && isInside(originalCwd, path) ? movedPath(path, originalCwd, cwd) : path;
}
