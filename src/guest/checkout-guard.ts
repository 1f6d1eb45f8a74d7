// Keeps a child that works in a worktree out of the checkout that the worktree was made from.

import { existsSync, readlinkSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, relative, resolve, sep } from "node:path";
import { type ExtensionAPI, getAgentDir, loadProjectContextFiles, parseArgs } from "@earendil-works/pi-coding-agent";
import { isLink, realPathOf } from "../files.ts";
import { isQuestion } from "../gates.ts";
import { gitMaybe, NO_REDIRECTS } from "../git/git.ts";
import { BIN, isVirtualEnvironment, pythonOf } from "../git/packages/environments.ts";
import { ancestorsOf, isInside, movedPath, resolvePath } from "../paths.ts";
import { addPromptSection } from "../prompt-section.ts";
import { present } from "../text.ts";
import type { Boundary } from "./boundary.ts";
import { commandsIn } from "./commands.ts";
import { changedPlaces } from "./file-effects.ts";
import { findCondaChange } from "./shared-conda.ts";
import { findSharedChange } from "./shared-git.ts";

/** The text of a command before a word that is run: a separator, then assignments and programs that run others. */
const BEFORE_PROGRAM =
  /(^|[;&|({`\n])\s*((\w+=\S*|timeout \S+|env|exec|time|nohup|xargs|source|\.|node|python3?|(ba)?sh( -c)?|if|then|do|!)\s+)*(PATH=(\S*:)?)?$/;
const MAX_LINKS = 40;

export function guardCheckout(pi: ExtensionAPI, boundary: Boundary): void {
  const { worktree, userRoot, checkouts, start } = boundary;
  for (const name of Object.keys(NO_REDIRECTS)) delete process.env[name];
  const mapping =
    `You work in ${worktree}, a git worktree of ${userRoot}. Where your task names a path in ` +
    `${checkouts.join(" or ")}, read and change the same path in your worktree. Writes to that checkout and commands ` +
    "that name it are blocked. Installed packages in the worktree are your own, so you may add or change them. " +
    "Git's stash, configuration, remotes, tags and existing branches are the user's; leave them as they are.\n" +
    `The work in this worktree starts from commit ${start}, so \`git diff ${start}\` shows it. That commit and all ` +
    "below it are the user's, changes that they had not committed included. They are not part of the work: do not " +
    "review, revert, amend or squash them, even if they look unrelated.";
  addPromptSection(pi, "worktree", () => mapping);
  pi.on("before_agent_start", ({ systemPromptOptions: options }, { cwd }) => {
    if (!isInside(worktree, cwd) || parseArgs(process.argv.slice(2)).noContextFiles) return;
    // Pi looked above the worktree for AGENTS.md files. Those above the project count, and ignored ones in it.
    const own = options.contextFiles.filter(({ path }) => isInside(worktree, path));
    const isReplaced = (file: string) => own.some(({ path }) => relative(worktree, path) === relative(userRoot, file));
    const users = loadProjectContextFiles({ cwd: movedPath(cwd, worktree, userRoot), agentDir: getAgentDir() });
    options.contextFiles = [...users.filter(({ path }) => !isReplaced(path)), ...own];
  });

  pi.on("tool_call", async (event, ctx) => {
    const { toolName } = event;
    const {
      path,
      command = "",
      calls = [],
    } = event.input as { path?: string; command?: string; calls?: { cwd?: string }[] };
    const cwd = process.env.PI_SUBAGENT_WORK_FOLDER || ctx.cwd;
    const at = (place?: string) => (place ? trespassAt(resolvePath(place, cwd), boundary) : undefined);
    const block = (trespass?: Trespass) => trespass && { block: true, reason: reasonFor(trespass, boundary) };
    // Pi 1.10 drops a leading @ from a path.
    if (toolName === "write" || toolName === "edit") return block(at(path) ?? at(path?.replace(/^@/, "")));
    if (toolName === "subagent") return block(calls.map((call) => at(call.cwd)).find(Boolean));
    if ((toolName !== "bash" && toolName !== "powershell") || isQuestion(event)) return undefined;

    const commands = commandsIn(command, cwd);
    const trespass = await findTrespass(command, cwd, boundary, commands);
    if (trespass) return block(trespass);
    const reason = findCondaChange(commands) ?? (await findSharedChange(commands, worktree));
    return reason ? { block: true, reason } : undefined;
  });
}

interface Trespass {
  /** The absolute path that was given. */
  place: string;
  /** The checkout or the Python environment that it leads into, and where in that. */
  checkout: string;
  path: string;
  /** The worktree's own place for it. */
  own: string;
}

/**
 * The first place of the user's that a shell script names or changes. A program in an ignored folder is none, unless it
 * is among the packages, of which the worktree has its own.
 */
export async function findTrespass(
  script: string,
  cwd: string,
  boundary: Boundary,
  commands = commandsIn(script, cwd),
): Promise<Trespass | undefined> {
  const at = (place: string, followsLink = true) =>
    trespassAt(place, boundary, join(landing(dirname(place)), basename(place))) ??
    (followsLink ? trespassAt(place, boundary) : undefined);
  const roots = present([boundary.worktree, ...boundary.checkouts, boundary.layer?.source]);
  for (const { word, before } of wordsOf(script, roots)) {
    const place = resolve(cwd, word);
    // A link in the worktree may be read through.
    const trespass = isInside(boundary.worktree, place) ? undefined : at(place);
    if (!trespass) continue;
    // The packages below the layer are there to be read.
    if (!boundary.checkouts.includes(trespass.checkout) && !trespass.path.startsWith(BIN)) continue;
    if (isAmongPackages(trespass) || !BEFORE_PROGRAM.test(before) || !(await isIgnored(trespass))) return trespass;
  }
  const changes = commands.flatMap((command) =>
    changedPlaces(command).map(({ word, followsLink }) => at(resolve(command.folder, word), followsLink)),
  );
  return changes.find(Boolean);
}

/** Whether it lies in a `node_modules` or a Python environment. */
export function isAmongPackages({ checkout, path }: Pick<Trespass, "checkout" | "path">): boolean {
  const folders = ancestorsOf(join(checkout, path)).filter((folder) => isInside(checkout, folder));
  return folders.some((folder) => basename(folder) === "node_modules" || pythonOf(folder) !== undefined);
}

/** Whatever could be a path in a command, inside quoted scripts too. The names in `roots` may hold spaces and the like. */
function wordsOf(command: string, roots: string[]): { word: string; before: string }[] {
  const unquote = (text: string) => text.replace(/["']|\\(?=[ '"()&$])/g, "").replaceAll(sep, "/");
  const expanded = unquote(command)
    .replace(/\$HOME\b|\$\{HOME\}|(?<![^\s=:>])~(?=[\s/]|$)/g, () => unquote(homedir()))
    .replace(/\$CONDA_PREFIX\b|\$\{CONDA_PREFIX\}/g, (name) => unquote(process.env.CONDA_PREFIX ?? name));
  const oddNames = roots.flatMap((root) => root.split(sep)).filter((name) => /[\s;&|()<>=,:`'"]/.test(name));
  // Each such name becomes a number between two NULs, which no command can hold.
  const text = oddNames.reduce((rest, name, index) => rest.replaceAll(unquote(name), `\0${index}\0`), expanded);
  return Array.from(text.matchAll(/[^\s;&|()<>=,:`]+/g), ({ 0: word, index }) => ({
    word: word.replace(/^-\w(?=[/\0])/, "").replace(/\0(\d+)\0/g, (_, number) => oddNames[number] as string),
    before: text.slice(Math.max(0, index - 500), index),
  }));
}

function trespassAt(place: string, boundary: Boundary, real = landing(place)): Trespass | undefined {
  const { worktree, checkouts, layer } = boundary;
  const trespassIn = (checkout: string, own: string) => {
    const path = relative(checkout, real);
    return { place, checkout, path, own: join(own, path) };
  };
  const checkout = checkouts.find((root) => isInside(root, real));
  // Worktrees lie in the user's checkout when the first release made them, and when Pi's agent folder does.
  const isAmongWorktrees = checkout && isInside(checkout, dirname(worktree)) && isInside(dirname(worktree), real);
  if (isAmongWorktrees) return undefined;
  const source = layer && realPathOf(layer.source);
  if (layer && source && isInside(source, real)) {
    // A conda environment also has programs and files that have nothing to do with Python.
    const trespass = trespassIn(source, layer.path);
    if (isVirtualEnvironment(source) || existsSync(trespass.own) || real.includes("site-packages")) return trespass;
  }
  return checkout ? trespassIn(checkout, worktree) : undefined;
}

function reasonFor({ place, checkout, path, own }: Trespass, { worktree, checkouts }: Boundary): string {
  const owner = checkouts.includes(checkout) ? "checkout" : "Python environment";
  const fault = `${join(checkout, path)} is in the user's ${owner}, which you must leave alone`;
  return isInside(worktree, place)
    ? `${fault}, and ${place} leads there through a link; replace that link with a copy first.`
    : `${fault}; use ${own} instead.`;
}

/** Where a write to `path` really goes, whether or not anything is there yet. */
function landing(path: string, links = 0): string {
  if (existsSync(path)) return realpathSync.native(path);
  if (path === dirname(path)) return path;
  const folder = landing(dirname(path), links);
  const place = join(folder, basename(path));
  const isDanglingLink = links < MAX_LINKS && isLink(place);
  return isDanglingLink ? landing(resolve(folder, readlinkSync(place)), links + 1) : place;
}

async function isIgnored({ checkout, path }: Trespass): Promise<boolean> {
  return path !== "" && (await gitMaybe(checkout, ["check-ignore", "--", `./${path}`])) !== undefined;
}
