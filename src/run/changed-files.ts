import { relative, resolve } from "node:path";
import type { ChildRecord } from "../child/child.ts";
import { isInside, resolvePath } from "../paths.ts";

/**
 * Returns the function that takes a child's records, and says which file each successful `edit` or `write` changed.
 * The child's relative paths start from `workFolder`, and those that are returned from `cwd`.
 */
export function watchChangedFiles(cwd: string, workFolder = "."): (record: ChildRecord) => string | undefined {
  /** The paths of the writes that are under way, by the ids of their calls. */
  const pending = new Map<string, string>();
  return (record) => {
    if (record.type === "tool_execution_start" && /^(edit|write)$/.test(record.toolName)) {
      if (typeof record.args?.path === "string") pending.set(record.toolCallId, record.args.path);
    }
    if (record.type !== "tool_execution_end") return undefined;
    const path = pending.get(record.toolCallId);
    pending.delete(record.toolCallId);
    return path && !record.isError ? pathFrom(cwd, resolvePath(path, resolve(cwd, workFolder))) : undefined;
  };
}

/** One spelling for each file: relative to `cwd` when it lies there, and else absolute. */
export function pathFrom(cwd: string, path: string): string {
  return isInside(cwd, path) ? relative(cwd, path) : path;
}
