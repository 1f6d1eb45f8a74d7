import { type Command, operandsOf } from "./commands.ts";

const CHANGES = /^(install|update|upgrade|remove|uninstall)$/;

/** Conda has no layers, so its commands would change the user's active environment unless they name a folder. */
export function findCondaChange(commands: Command[]): string | undefined {
  const changes = (command: Command) => {
    const [first, second] = operandsOf(command).map(({ value }) => value);
    const namesFolder = command.args.some(({ value }) => /^(-p|--prefix|--dry-run)(=|$)/.test(value));
    return (
      /^(conda|mamba|micromamba)$/.test(command.name) &&
      CHANGES.test((first === "env" ? second : first) ?? "") &&
      !namesFolder
    );
  };
  if (!commands.some(changes)) return undefined;
  return "Conda's environments are the user's; install with pip, or make one of your own with --prefix.";
}
