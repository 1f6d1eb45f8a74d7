// What a shell command would do to the things that a worktree shares with the checkout: linked files, the stash, packages.
import { resolve } from "node:path";
import { type Command, operandsOf } from "./commands.ts";

const INSTALLS = /^(i|install|ci|add|rebuild|rb|up|update|upgrade|rm|remove|uninstall|dedupe|prune|link)$/;
/** The options of git and of package managers that take the next word, and the ones of those that name a folder. */
const TAKES_VALUE = /^(-[CcwF]|--(prefix|cwd|dir|workspace|filter))$/;
const NAMES_FOLDER = /^(-C|--(prefix|cwd|dir))$/;

/** The files that a command writes to. To remove or move a link does not change what it leads to. */
export function changedPlaces(command: Command): { word: string; followsLink: boolean }[] {
  const { name, args, outputs } = command;
  const operands = operandsOf(command);
  const editsInPlace = /^(sed|perl)$/.test(name) && args.some(({ value }) => /^(-\w*i|--in-place)/.test(value));
  const written = [...outputs];
  if (editsInPlace || /^(tee|truncate|touch|patch)$/.test(name)) written.push(...operands);
  if (/^(cp|mv|rsync)$/.test(name)) written.push(...operands.slice(-1));
  return [
    ...written.map(({ value }) => ({ word: value, followsLink: true })),
    ...(/^(rm|mv)$/.test(name) ? operands : []).map(({ value }) => ({ word: value, followsLink: value.endsWith("/") })),
  ];
}

/** All worktrees share one stash, so a child could take the user's entry for its own, or leave its work there. */
export function changesStash(command: Command): boolean {
  const [verb, action = ""] = verbsOf(command);
  return command.name === "git" && verb === "stash" && !/^(list|show)$/.test(action);
}

/** The folder in which a command installs or rebuilds packages, if it does. */
export function installFolder(command: Command): string | undefined {
  const { name, args, folder } = command;
  const [verb = name === "yarn" ? "install" : ""] = verbsOf(command);
  const isElsewhere = args.some(({ value }) => /^(-[gvh]|--(global|dry-run|version|help))$/.test(value));
  if (!/^(npm|pnpm|yarn|bun)$/.test(name) || !INSTALLS.test(verb) || isElsewhere) return undefined;
  const words = args.flatMap(({ value }) => (value.startsWith("-") ? value.split("=") : value));
  return resolve(folder, words.find((_, index) => NAMES_FOLDER.test(words[index - 1] ?? "")) ?? ".");
}

function verbsOf({ args }: Command): string[] {
  const words = args.map(({ value }) => value);
  return words.filter((word, index) => !word.startsWith("-") && !TAKES_VALUE.test(words[index - 1] ?? ""));
}
