import { join } from "node:path";
import { isFile } from "../files.ts";
import { isQuestion } from "../gates.ts";
import { waitForPackages } from "../git/packages/status.ts";
import { resolvePath } from "../paths.ts";
import { type Guest, RESULT_TOOL } from "./protocol.ts";

const FILE_TOOLS = ["read", "edit", "write", "grep", "find", "ls"];
const NEVER_WAITING = ["git_read", RESULT_TOOL];

/** A worktree's packages are copied while its child starts. A tool call that could need them waits for them. */
export function awaitPackages({ pi, emit }: Guest, worktree: string): void {
  pi.on("tool_call", async (event, { cwd, signal }) => {
    if (isQuestion(event) || !mayNeedPackages(event.toolName, event.input, cwd)) return;
    await waitForPackages(worktree, signal, () => emit({ type: "waiting" }));
  });
}

function mayNeedPackages(tool: string, { path = ".", pattern, glob }: Record<string, unknown>, cwd: string): boolean {
  if (!FILE_TOOLS.includes(tool)) return !NEVER_WAITING.includes(tool);
  if ([path, pattern, glob].some((text) => /node_modules|env(\/|$)|site-packages/.test(String(text)))) return true;
  // A child that saw no `node_modules` beside the manifest would install one.
  return tool === "ls" && isFile(join(resolvePath(String(path), cwd), "package.json"));
}
