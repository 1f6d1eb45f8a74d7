import { randomUUID } from "node:crypto";
import { accessSync, constants, existsSync } from "node:fs";
import { join } from "node:path";
import { contentText } from "@earendil-works/pi-ai";
import type { AgentSession } from "@earendil-works/pi-coding-agent";
import { askGates, watchGates } from "../gates.ts";
import { givesWriting } from "../guest/protocol.ts";
import type { PlanOptions } from "../plan/plan.ts";
import { shellWord } from "../shell.ts";
import { oneLine } from "../text.ts";
import { oneAtATime } from "../waiting.ts";
import type { Invocation } from "./invocation.ts";

type Probe = { path?: string; [field: string]: unknown };

/** A tool that its gates let through fails on a file that is not there, or on text that is not in it. */
const HARMLESS_FAILURE = /ENOENT|not found|no such file|could not find|EISDIR|is a directory/i;
/** The user may be asked about these calls, so their names say what they are for. */
const PROBE_FILE = ".may-a-subagent-work-here";

/**
 * A child's gates may confine it to its own working folder, which the model chooses. So the parent first tries the
 * folder itself, with calls that change nothing, and its own gates decide. Each call is made once.
 */
export function folderGate(session: AgentSession, invocation: Invocation): NonNullable<PlanOptions["checkFolder"]> {
  const refusals = new Map<string, Promise<string | undefined>>();
  const enqueue = oneAtATime();
  return async (folder, policy) => {
    const path = join(folder, PROBE_FILE);
    // In a sandbox that mounts the folder read-only, `test -w` fails. Where the user cannot write either, it proves nothing.
    const command = `cd ${shellWord(folder)}${isWritable(folder) ? " && test -w ." : ""} # May a subagent work here?`;
    // A file cannot be written in the place of a folder. The shell first shows that the tools see one, as under ssh they may not.
    const mayTryWrite = hasTool(invocation, "write") && (hasTool(invocation, "bash") || !hasTool(invocation, "edit"));
    const fileProbe = mayTryWrite ? { write: { path: folder, content: "" } } : { edit: editProbe(path) };
    const probes = givesWriting(policy) ? { bash: { command }, ...fileProbe } : { read: { path } };
    for (const [name, input] of Object.entries(probes)) {
      const key = `${name} ${folder}`;
      const asking = refusals.get(key) ?? enqueue(() => refusalOf(name, input, session, invocation));
      refusals.set(key, asking);
      const refusal = await asking;
      if (refusal)
        throw new Error(`A child may not work in ${folder}, since your own ${name} tool may not: ${refusal}`);
    }
  };
}

/** Why the main agent's own gates would not let it change or make the file at `path`. It changes nothing. */
export async function refusalToEdit(path: string, session: AgentSession, invocation: Invocation) {
  const [tool, input] = existsSync(path) ? ["edit", editProbe(path)] : ["write", { path, content: "" }];
  // An extension's own edit tool may have checks inside it, which only a real call meets.
  const canTry = tool === "edit" && hasTool(invocation, tool);
  let refusal = await (canTry ? refusalOf(tool, input, session, invocation) : askGates(session, tool, input));
  // If that tool takes other parameters, Pi has turned the call away before any gate saw it.
  if (refusal?.startsWith('Validation failed for tool "edit"')) refusal = await askGates(session, tool, input);
  return refusal && `your own ${tool} tool may not change ${path}: ${refusal}`;
}

const editProbe = (path: string) => ({
  path,
  edits: [{ oldText: `May a subagent's work go here? ${randomUUID()}`, newText: "" }],
});
const hasTool = ({ ctx }: Invocation, name: string) => ctx.tools.some((tool) => tool.name === name);

async function refusalOf(name: string, input: Probe, session: AgentSession, invocation: Invocation) {
  if (!hasTool(invocation, name)) return undefined;
  const call = () => invocation.ctx.executeTool(name, input, { signal: invocation.signal });
  const { outcome, wasStopped } = await watchGates(session, input.path, call);
  const text = oneLine(contentText(outcome.result.content, "\n"), 500);
  const isHarmless = !wasStopped && name !== "bash" && HARMLESS_FAILURE.test(text);
  return !outcome.isError || isHarmless ? undefined : text || "It failed.";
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
