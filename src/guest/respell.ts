import { existsSync } from "node:fs";
import { dirname, isAbsolute, join, relative, sep } from "node:path";
import { shellWord } from "../shell.ts";

/** A separator of commands, a redirection, or a word with its quotes. */
const TOKEN = /[;&|(\n]|>|(?:"[^"]*"|'[^']*'|\\.|[^\s;&|()<>"'\\])+/g;
/** A bare word after one of these is more likely a subcommand or a target than a file. */
const HAS_SUBCOMMANDS =
  /^(git|gh|npm|npx|pnpm|yarn|bun|deno|cargo|go|make|just|uv|poetry|pip|docker|dotnet|mvn|gradle)$/;

/** Writes the relative paths in a command that runs in `folder` as they would be written in `root`. */
export function respellPaths(command: string, folder: string, root: string): string {
  let program: string | undefined;
  let previous = "";
  let hasMoved = false;
  return command.replace(TOKEN, (token) => {
    const [before, word] = [previous, token.replace(/["']|\\(?=\W)/g, "")];
    previous = token;
    if (/^[;&|(\n]$/.test(token)) {
      hasMoved ||= program === "cd";
      program = undefined;
      return token;
    }
    const isProgram = program === undefined;
    program ??= word;
    const place = join(folder, word);
    const isBare = !/[/.*]/.test(word) && before !== ">";
    if (hasMoved || /^($|[-~$>])/.test(word) || isAbsolute(word)) return token;
    if ((isProgram && !word.includes("/")) || (isBare && HAS_SUBCOMMANDS.test(program))) return token;
    const mayBeNew = before === ">" || word.includes("/") || (token === word && word.includes("*"));
    const isPath = existsSync(place) || (mayBeNew && existsSync(dirname(place)));
    return isPath ? shellWord(relative(root, place).replaceAll(sep, "/") || ".") : token;
  });
}
