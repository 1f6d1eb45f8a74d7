import { randomUUID } from "node:crypto";
import { accessSync, constants } from "node:fs";
import { join } from "node:path";
import { contentText } from "@earendil-works/pi-ai";
import { WRITING_TOOLS } from "../guest/protocol.ts";
import type { PlanOptions } from "../plan/plan.ts";
import { oneAtATime } from "../serial.ts";
import { shellWord } from "../shell.ts";
import { oneLine } from "../text.ts";
import { allows } from "../tool-filter.ts";
import type { Invocation } from "./invocation.ts";

/** A tool that was let through fails on a file that is not there, with one of these. */
const NOT_FOUND = /ENOENT|not found|no such file/i;

/**
 * A child's gates may confine it to its own working folder, which the model chooses. So the parent first tries the
 * folder itself, with calls that change nothing, and its own gates decide. Each call is made once.
 */
export function folderGate({ ctx, signal }: Invocation): NonNullable<PlanOptions["checkFolder"]> {
  const refusals = new Map<string, Promise<string | undefined>>();
  const enqueue = oneAtATime();
  return async (folder, policy) => {
    const parentHas = (name: string) => ctx.tools.some((tool) => tool.name === name);
    const childHas = (name: string) =>
      allows(policy, name) && !policy.limit?.withheld.includes(name) && policy.inherited?.[name] !== false;
    const writes = WRITING_TOOLS.some(childHas);
    const path = join(folder, `.subagent-${randomUUID().slice(0, 8)}`);
    // In a sandbox that mounts the folder read-only, `test -w` fails. Where the user cannot write either, it proves nothing.
    const command = `cd ${shellWord(folder)}${isWritable(folder) ? " && test -w ." : ""}`;
    const probes = {
      read: { path },
      // A file cannot be written in the place of a folder.
      write: writes && { path: folder, content: "" },
      edit: writes && { path, edits: [{ oldText: "a", newText: "b" }] },
      bash: writes && { command },
    };
    for (const [name, input] of Object.entries(probes)) {
      if (!input || !parentHas(name)) continue;
      const key = `${name} ${folder}`;
      const probe = async () => {
        const { result, isError } = await ctx.executeTool(name, input, { signal });
        const text = contentText(result.content, "\n");
        const passed = !isError || (name !== "bash" && (NOT_FOUND.test(text) || /EISDIR|is a directory/i.test(text)));
        return passed ? undefined : text;
      };
      if (!refusals.has(key)) refusals.set(key, enqueue(probe));
      const refusal = await refusals.get(key);
      if (refusal !== undefined)
        throw new Error(
          `A child may not work in ${folder}, since your own ${name} tool may not: ${oneLine(refusal, 500)}`,
        );
    }
  };
}

function isWritable(folder: string): boolean {
  try {
    accessSync(folder, constants.W_OK);
    return true;
  } catch {
    // The refusal is the answer.
    return false;
  }
}
