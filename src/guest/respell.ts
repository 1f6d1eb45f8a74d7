import { existsSync } from "node:fs";
import { dirname, isAbsolute, join, relative, sep } from "node:path";
import type { Word } from "unbash";
import { shellWord } from "../shell.ts";
import { type Command, commandsIn } from "./commands.ts";

/** A bare word after one of these is more likely a subcommand or a target than a file. */
const HAS_SUBCOMMANDS = /^(git|gh|npm|pnpm|yarn|bun|deno|cargo|go|make|just|uv|poetry|pip|docker|dotnet|mvn|gradle)$/;

/** Writes the relative paths in a script that runs in `folder` as they would be written in `root`. */
export function respellPaths(script: string, folder: string, root: string): string {
  const commands = commandsIn(script, folder).filter((command) => command.folder === folder);
  // The words of a script within a string have no places in this one.
  const paths = commands.flatMap(pathsOf).filter(({ pos, end, text }) => script.slice(pos, end) === text);
  let respelt = script;
  for (const { pos, end, value } of paths.sort((a, b) => b.pos - a.pos)) {
    const path = relative(root, join(folder, value)).replaceAll(sep, "/") || ".";
    respelt = respelt.slice(0, pos) + shellWord(path) + respelt.slice(end);
  }
  return respelt;
}

function pathsOf({ program, name, args, inputs, outputs, folder }: Command): Word[] {
  const isRelative = ({ value }: Word) => !/^($|[-~])|[$`]/.test(value) && !isAbsolute(value);
  const isPath = ({ value, text }: Word) => {
    if (!/[/.*]/.test(value) && HAS_SUBCOMMANDS.test(name)) return false;
    const mayBeNew = value.includes("/") || (text === value && value.includes("*"));
    return existsSync(join(folder, value)) || (mayBeNew && existsSync(dirname(join(folder, value))));
  };
  const named = [...(program?.value.includes("/") ? [program] : []), ...args].filter(isPath);
  return [...named, ...inputs, ...outputs].filter(isRelative);
}
