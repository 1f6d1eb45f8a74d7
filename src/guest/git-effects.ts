// What a git command would do to the things that a worktree shares with the user's checkout.
import { resolve } from "node:path";
import type { Command } from "./commands.ts";

export interface GitCommand {
  /** The folder that it acts in. */
  folder: string;
  verb: string;
  options: string[];
  operands: string[];
}

/** Git's own options that take the next word, and those of the commands below that do. */
const BEFORE_VERB = /^(-[Cc]|--(git-dir|work-tree|namespace))$/;
const TAKES_VALUE = /^--(type|default|file|blob|format|sort|contains|no-contains|points-at|merged|no-merged)$/;
const READS_CONFIG = /^(-l|--(list|get.*))$/;
const WRITES_CONFIG = /^(-e|--(add|edit|unset.*|replace-all|(rename|remove)-section))$/;
const LISTS_TAGS = /^(-[lnv]\d*|--(list|verify|contains|no-contains|points-at|merged|no-merged)(=.*)?)$/;

export function readGitCommand({ name, args, folder }: Command): GitCommand | undefined {
  if (name !== "git") return undefined;
  const words = args.map(({ value }) => value);
  const at = words.findIndex((word, index) => !word.startsWith("-") && !BEFORE_VERB.test(words[index - 1] ?? ""));
  if (at < 0) return undefined;
  const rest = words.slice(at + 1);
  return {
    folder: resolve(folder, ...words.slice(0, at).filter((_, index) => words[index - 1] === "-C")),
    verb: words[at] ?? "",
    options: rest.filter((word) => word.startsWith("-")),
    operands: rest.filter((word, index) => !word.startsWith("-") && !TAKES_VALUE.test(rest[index - 1] ?? "")),
  };
}

/** Why a child may not run the command in its worktree, if it may not. */
export function refusalOf(command: GitCommand): string | undefined {
  const { verb, options, operands } = command;
  const [action = ""] = operands;
  if (options.includes("--help")) return undefined;
  if (verb === "stash" && !/^(list|show)$/.test(action)) {
    return "The stash is shared with the user; set work aside with a commit instead.";
  }
  if ((verb === "config" && writesConfig(command)) || (verb === "submodule" && action === "deinit")) {
    return "Git's configuration is shared with the user; use `git -c name=value` for one command instead.";
  }
  if (verb === "remote" && /^(add|remove|rm|rename|set-.*)$/.test(action)) {
    return "Remotes are shared with the user; give git fetch the URL instead.";
  }
  if (verb === "tag" && operands.length > 0 && !options.some((option) => LISTS_TAGS.test(option))) {
    return "Tags are shared with the user; say in your answer which commit should get one.";
  }
  return undefined;
}

/** The branches that the command deletes, renames or resets. */
export function overwrittenBranches({ verb, options, operands }: GitCommand): string[] {
  const has = (pattern: RegExp) => options.some((option) => pattern.test(option));
  if (verb === "branch" && has(/^(-[a-z]*[dDmM][a-z]*|--(delete|move))$/)) return operands;
  if (verb === "branch" && has(/^-[a-z]*C/)) return operands.slice(-1);
  if (verb === "branch" && has(/^(-[a-z]*f[a-z]*|--force)$/)) return operands.slice(0, 1);
  if (verb === "checkout" && has(/^-[a-z]*B$/)) return operands.slice(0, 1);
  if (verb === "switch" && has(/^(-[a-z]*C|--force-create)$/)) return operands.slice(0, 1);
  return verb === "update-ref" ? operands.slice(0, 1).flatMap((ref) => /^refs\/heads\/(.*)/.exec(ref)?.[1] ?? []) : [];
}

/** The branch that the command makes without switching to it. */
export function madeBranch({ verb, options, operands }: GitCommand): string | undefined {
  const onlyMakes = options.every((option) => /^(-[fqt]+|--(force|quiet|track|no-track))$/.test(option));
  return verb === "branch" && onlyMakes ? operands[0] : undefined;
}

function writesConfig({ options, operands }: GitCommand): boolean {
  const [action = ""] = operands;
  const has = (pattern: RegExp) => options.some((option) => pattern.test(option));
  if (has(/^(-f|--file(=.*)?)$/) || has(READS_CONFIG) || /^(get|list)$/.test(action)) return false;
  return has(WRITES_CONFIG) || action === "edit" || operands.length > 1;
}
