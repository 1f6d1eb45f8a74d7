import { existsSync, rmSync } from "node:fs";
import { delimiter, resolve } from "node:path";
import { contentText } from "@earendil-works/pi-ai";
import type { BashToolDetails } from "@earendil-works/pi-coding-agent";
import { ownProgram } from "../flow/programs.ts";
import { type Command, commandLine } from "../flow/units.ts";
import { ownSearchFolders, packageVariables } from "../git/environment.ts";
import { gitMaybe } from "../git/git.ts";
import type { Worktree } from "../git/worktree.ts";
import { movedPath } from "../paths.ts";
import { shellWord } from "../shell.ts";
import { tetherCommands } from "../tether.ts";
import type { Invocation } from "./invocation.ts";

const MAX_OUTPUT_MB = 50;
const EVIDENCE_LENGTH = 6000;

/** Runs a validation command as a `bash` call of the model's, so that the same permission hooks see it. */
export async function validate(
  command: Command,
  worktree: Worktree,
  timeout: number,
  { ctx, signal }: Invocation,
): Promise<string | undefined> {
  const line = commandLine({ ...command, command: await locateProgram(command.command, worktree) });
  const variables = Object.entries(packageVariables(worktree)).map(([name, value]) => `${name}=${shellWord(value)} `);
  const searchPaths = ownSearchFolders(worktree).map(
    ([name, folders]) => `${name}=${shellWord(folders)}"\${${name}:+${delimiter}$${name}}" `,
  );
  const flooded = new AbortController();
  let spill: string | undefined;
  const watch = ({ details }: { details?: BashToolDetails }) => {
    spill = details?.fullOutputPath ?? spill;
    if ((details?.truncation?.totalBytes ?? 0) > MAX_OUTPUT_MB * 1024 * 1024) flooded.abort();
  };
  const stopTethering = tetherCommands();
  const options = { signal: AbortSignal.any([flooded.signal, ...(signal ? [signal] : [])]), onUpdate: watch };
  const input = {
    command: `cd ${shellWord(worktree.cwd)} && ${[...variables, ...searchPaths].join("")}${line}`,
    timeout,
  };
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

/** A program in an ignored folder other than the packages', such as a build's output, is only in the user's checkout. */
async function locateProgram(given: string, worktree: Worktree): Promise<string> {
  const { userRoot, path, cwd } = worktree;
  const program = ownProgram(given, worktree);
  if (!program.includes("/") || existsSync(resolve(cwd, program))) return program;
  const users = resolve(movedPath(cwd, path, userRoot), program);
  return existsSync(users) && (await gitMaybe(userRoot, ["check-ignore", "--", users])) ? users : program;
}
