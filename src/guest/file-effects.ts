import { type Command, operandsOf } from "./commands.ts";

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
