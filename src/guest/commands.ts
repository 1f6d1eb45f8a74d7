// The simple commands in a shell script, as far as they can be told without running it.
import { basename, resolve } from "node:path";
import { type Command as Node, parse, type Redirect, type Word } from "unbash";
import { expandHome } from "../paths.ts";

export interface Command {
  /** The program that does the work, after those that only start it. Absent for a bare redirection. */
  program?: Word;
  /** The program's name without its folder. */
  name: string;
  args: Word[];
  /** The files that it reads and writes by redirection. */
  inputs: Word[];
  outputs: Word[];
  /** Where the shell is when it runs. */
  folder: string;
}

/** Programs that start the next one, and the options, durations and assignments that they take before it. */
const STARTER = /^(env|exec|command|nice|nohup|sudo|timeout|xargs|npx|corepack|-.*|[\d.]+[smh]?|\w+=.*)$/;
const SUBSHELLS = ["Subshell", "CommandExpansion", "ProcessSubstitution"];

export function commandsIn(script: string, cwd: string): Command[] {
  const commands: Command[] = [];
  let folder = cwd;
  const visit = (node: unknown): void => {
    if (typeof node !== "object" || node === null) return;
    const { type = "" } = node as { type?: string };
    const outside = folder;
    for (const child of Object.values(node)) visit(child);
    if (SUBSHELLS.includes(type)) folder = outside;
    if (type !== "Command" && type !== "Redirected") return;
    const command = readCommand(node as Partial<Node>, outside);
    const { name, args } = command;
    const last = args.at(-1)?.value;
    commands.push(command);
    if (last && /^(cd|pushd)$/.test(name)) folder = resolve(folder, expandHome(last));
    if (last && /^(ba|z)?sh$/.test(name) && /^-\w*c$/.test(args.at(-2)?.value ?? ""))
      commands.push(...commandsIn(last, folder));
  };
  // The tree is lazy, and has all its parts only as JSON.
  visit(JSON.parse(JSON.stringify(parse(script))));
  return commands;
}

/** The arguments that are no options. */
export function operandsOf({ args }: Command): Word[] {
  return args.filter(({ value }) => !value.startsWith("-"));
}

function readCommand({ name, prefix = [], suffix = [], redirects = [] }: Partial<Node>, folder: string): Command {
  const parts = [...prefix, ...(name ? [name] : []), ...suffix, ...redirects];
  const words = parts.filter((part) => part.type === "Word");
  const start = words.findIndex(({ value }) => !STARTER.test(value));
  const [program, ...args] = start < 0 ? [] : words.slice(start);
  const files = parts.filter((part): part is Redirect => part.type === "Redirect" && !part.operator.endsWith("&"));
  const targets = (arrow: string) =>
    files.flatMap(({ operator, target }) => (operator.includes(arrow) && target) || []);
  return { program, name: basename(program?.value ?? ""), args, inputs: targets("<"), outputs: targets(">"), folder };
}
