// Keeps a child that works in a worktree out of the checkout that the worktree was made from.

import { existsSync, readlinkSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, relative, resolve, sep } from "node:path";
import { type ExtensionAPI, getAgentDir, loadProjectContextFiles, parseArgs } from "@earendil-works/pi-coding-agent";
import { isLink } from "../files.ts";
import { gitMaybe, NO_REDIRECTS } from "../git/git.ts";
import { isInside, movedPath, resolvePath } from "../paths.ts";
import { addPromptSection } from "../prompt-section.ts";
import type { Boundary } from "./boundary.ts";

/** The text of a command before a word that is run: a separator, then assignments and programs that run others. */
const BEFORE_PROGRAM =
  /(^|[;&|({`\n])\s*((\w+=\S*|timeout \S+|env|exec|time|nohup|xargs|source|\.|node|python3?|(ba)?sh( -c)?|if|then|do|!)\s+)*(PATH=(\S*:)?)?$/;
/** The text before a word that is written to: a redirection, or a program that changes the files that it is given. */
const BEFORE_WRITTEN =
  />\s*$|\b((sed|perl)(\s+-\S+)*?\s+(-\w*i|--in-place)\S*|tee|truncate|touch|patch)\s((?!&&|[;|]\s|\n).)*$/;
/** These change a link itself, and not what it leads to. */
const BEFORE_REMOVED = /\b(rm|mv)\s[^;&|\n]*$/;
/** These write to their last word. */
const BEFORE_COPIED = /\b(cp|rsync)\s[^;&|\n]*$/;
/** All worktrees share one stash, so a child could take the user's entry for its own, or leave its work there. */
const STASHING = /^git(\s+(-[Cc]\s+\S+|-\S+))*\s+stash\b(?!\s+(list|show)\b)/;
const INSTALLING =
  /^((npm|pnpm|yarn|bun)\s[^;&|\n]*?(?<=\s)(i|install|ci|add|rebuild|rb|up|update|upgrade|rm|remove|uninstall|dedupe|prune|link)(?![^\s;&|)])|yarn\s*($|[;&|)-]))/;
const MAX_LINKS = 40;

export function guardCheckout(pi: ExtensionAPI, boundary: Boundary): void {
  const { worktree, userRoot, checkouts } = boundary;
  for (const name of Object.keys(NO_REDIRECTS)) delete process.env[name];
  const mapping =
    `You work in ${worktree}, a git worktree of ${userRoot}. Where your task names a path in ` +
    `${checkouts.join(" or ")}, read and change the same path in your worktree. Writes to that checkout and commands ` +
    "that name it are blocked, but you may run programs from its ignored folders, such as .venv/bin/python. " +
    "Its installed packages are shared with you, so leave them as they are. Do not use git stash.";
  addPromptSection(pi, "worktree", () => mapping);
  pi.on("before_agent_start", ({ systemPromptOptions: options }, { cwd }) => {
    if (!isInside(worktree, cwd) || parseArgs(process.argv.slice(2)).noContextFiles) return;
    // Pi looked above the worktree for AGENTS.md files. Those above the project count, and ignored ones in it.
    const own = options.contextFiles.filter(({ path }) => isInside(worktree, path));
    const isReplaced = (file: string) => own.some(({ path }) => relative(worktree, path) === relative(userRoot, file));
    const users = loadProjectContextFiles({ cwd: movedPath(cwd, worktree, userRoot), agentDir: getAgentDir() });
    options.contextFiles = [...users.filter(({ path }) => !isReplaced(path)), ...own];
  });

  pi.on("tool_call", async ({ toolName, input }, { cwd }) => {
    const { path, command = "", calls = [] } = input as { path?: string; command?: string; calls?: { cwd?: string }[] };
    const at = (place?: string) => (place ? trespassAt(resolvePath(place, cwd), boundary) : undefined);
    let trespass: Trespass | undefined;
    // Pi 1.10 drops a leading @ from a path.
    if (toolName === "write" || toolName === "edit") trespass = at(path) ?? at(path?.replace(/^@/, ""));
    else if (toolName === "subagent") trespass = calls.map((call) => at(call.cwd)).find(Boolean);
    else if (toolName === "bash" || toolName === "powershell") trespass = await findTrespass(command, cwd, boundary);
    if (trespass) return { block: true, reason: reasonFor(trespass, worktree) };
    if (programsOf(command, cwd, boundary).some(({ text }) => STASHING.test(text))) {
      return { block: true, reason: "The stash is shared with the user; set work aside with a commit instead." };
    }
    await unlinkForInstalls(command, cwd, boundary);
    return undefined;
  });
}

/** Takes the user's packages out of the way of each package manager that a command runs. */
export async function unlinkForInstalls(command: string, cwd: string, boundary: Boundary): Promise<void> {
  for (const { text, folder } of programsOf(command, cwd, boundary)) {
    if (INSTALLING.test(text)) await (await import("../git/packages.ts")).unlinkPackages(boundary.worktree, folder);
  }
}

interface Trespass {
  /** The absolute path that was given. */
  place: string;
  checkout: string;
  /** Where it leads, relative to the checkout. */
  path: string;
}

/** The first place in a checkout that a shell command names or redirects into. A program in an ignored folder is none. */
export async function findTrespass(command: string, cwd: string, boundary: Boundary): Promise<Trespass | undefined> {
  for (const { word, before, text, folder } of wordsOf(command, cwd, boundary)) {
    const place = resolve(folder, word);
    const isCopiedTo = BEFORE_COPIED.test(before) && /^\S+\s*($|[;&|)\n])/.test(text);
    const isOwn = isInside(boundary.worktree, place);
    const followsLink = !isOwn || isCopiedTo || BEFORE_WRITTEN.test(before);
    // Reading through the worktree's links to installed packages is what they are for.
    if (!followsLink && !BEFORE_REMOVED.test(before)) continue;
    const entry = trespassAt(place, boundary, join(landing(dirname(place)), basename(place)));
    const trespass = entry ?? (followsLink || word.endsWith("/") ? trespassAt(place, boundary) : undefined);
    if (trespass && !(BEFORE_PROGRAM.test(before) && (await isIgnored(trespass)))) return trespass;
  }
  return undefined;
}

function programsOf(command: string, cwd: string, boundary: Boundary) {
  return wordsOf(command, cwd, boundary).filter(({ before }) => BEFORE_PROGRAM.test(before));
}

/**
 * Whatever could be a path in a command, inside quoted scripts too. Each word comes with the command `before` it, the
 * `text` from it on, and the `folder` that the shell is in by then. The roots' names may hold spaces and the like.
 */
function wordsOf(command: string, cwd: string, { worktree, checkouts }: Boundary) {
  const unquote = (text: string) => text.replace(/["']|\\(?=[ '"()&$])/g, "").replaceAll(sep, "/");
  const expanded = unquote(command).replace(/\$HOME\b|\$\{HOME\}|(?<![^\s=:>])~(?=[\s/]|$)/g, () => unquote(homedir()));
  const oddNames = [worktree, ...checkouts]
    .flatMap((root) => root.split(sep))
    .filter((name) => /[\s;&|()<>=,:`'"]/.test(name));
  // Each such name becomes a number between two NULs, which no command can hold.
  const text = oddNames.reduce((rest, name, index) => rest.replaceAll(unquote(name), `\0${index}\0`), expanded);
  let folder = cwd;
  return Array.from(text.matchAll(/[^\s;&|()<>=,:`]+/g), ({ 0: written, index }) => {
    const word = written.replace(/^-\w(?=[/\0])/, "").replace(/\0(\d+)\0/g, (_, number) => oddNames[number] as string);
    const found = {
      word,
      folder,
      before: text.slice(Math.max(0, index - 500), index),
      text: text.slice(index, index + 500),
    };
    if (/(^|[;&|({\n])\s*(cd|pushd)\s+$/.test(found.before)) folder = resolve(folder, word);
    return found;
  });
}

function trespassAt(place: string, { worktree, checkouts }: Boundary, real = landing(place)): Trespass | undefined {
  const checkout = checkouts.find((root) => isInside(root, real));
  // Worktrees lie in the user's checkout when the first release made them, and when Pi's agent folder does.
  const isAmongWorktrees = checkout && isInside(checkout, dirname(worktree)) && isInside(dirname(worktree), real);
  return checkout && !isAmongWorktrees ? { place, checkout, path: relative(checkout, real) } : undefined;
}

function reasonFor({ place, checkout, path }: Trespass, worktree: string): string {
  const fault = `${join(checkout, path)} is in the user's checkout, which you must leave alone`;
  return isInside(worktree, place)
    ? `${fault}, and ${place} leads there through a link; replace that link with a copy first.`
    : `${fault}; use ${join(worktree, path)} instead.`;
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
