/** One literal word for a POSIX shell. Harmless words stay bare, so permission gates still recognise them. */
export function shellWord(word: string): string {
  return /^[\w@%+:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}
