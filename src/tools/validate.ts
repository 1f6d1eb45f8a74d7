import { rmSync } from "node:fs";
import { contentText } from "@earendil-works/pi-ai";
import type { BashToolDetails } from "@earendil-works/pi-coding-agent";
import type { Command } from "../flow/units.ts";
import { shellWord } from "../shell.ts";
import { tetherCommands } from "../tether.ts";
import type { Invocation } from "./invocation.ts";

const MAX_OUTPUT_MB = 50;
const EVIDENCE_LENGTH = 6000;

/** Runs a validation command as a `bash` call of the model's, so that the same permission hooks see it. */
export async function validate(
  { command, args = [] }: Command,
  cwd: string,
  timeout: number,
  { ctx, signal }: Invocation,
): Promise<string | undefined> {
  const line = [command, ...args].map(shellWord).join(" ");
  const flooded = new AbortController();
  let spill: string | undefined;
  const watch = ({ details }: { details?: BashToolDetails }) => {
    spill = details?.fullOutputPath ?? spill;
    if ((details?.truncation?.totalBytes ?? 0) > MAX_OUTPUT_MB * 1024 * 1024) flooded.abort();
  };
  const stopTethering = tetherCommands();
  const options = { signal: AbortSignal.any([flooded.signal, ...(signal ? [signal] : [])]), onUpdate: watch };
  const input = { command: `cd ${shellWord(cwd)} && ${line}`, timeout };
  const { result, isError } = await ctx.executeTool("bash", input, options).finally(stopTethering);
  watch(result);
  // Pi writes long output to a file that nobody removes.
  if (spill) rmSync(spill, { force: true });
  if (!isError) return undefined;
  const output = contentText(result.content, "\n")
    .replace(/ Full output: .*\]$/m, "]")
    .slice(-EVIDENCE_LENGTH);
  return `Validation ${flooded.signal.aborted ? `printed over ${MAX_OUTPUT_MB} MB` : "failed"}: ${line}\n${output}`;
}
