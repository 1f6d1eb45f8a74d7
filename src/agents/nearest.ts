/** The candidates most like `word`, best first. One that contains the word, or that it contains, ranks high. */
export function nearest(word: string, candidates: Iterable<string>, most = 3): string[] {
  const wanted = word.toLowerCase().slice(0, 100);
  return [...new Set(candidates)]
    .map((candidate) => {
      const name = candidate.toLowerCase();
      const distance = editDistance(wanted, name);
      return { candidate, score: name.includes(wanted) || wanted.includes(name) ? distance / 50 : distance };
    })
    .sort((a, b) => a.score - b.score)
    .slice(0, most)
    .map(({ candidate }) => candidate);
}

/** The candidate that `word` is a typo for, if any. Long words get two typos. */
export function typoFor(word: string, candidates: readonly string[]): string | undefined {
  const close = candidates.filter((candidate) => {
    const typos = candidate.length > 7 ? 2 : 1;
    return Math.abs(word.length - candidate.length) <= typos && editDistance(word, candidate) <= typos;
  });
  return close.sort((a, b) => editDistance(word, a) - editDistance(word, b))[0];
}

/** The number of insertions, deletions, replacements and swaps of neighbours that turn `a` into `b`. */
function editDistance(a: string, b: string): number {
  let older: number[] = [];
  let last = Array.from({ length: b.length + 1 }, (_, index) => index);
  for (let i = 1; i <= a.length; i++) {
    const row = [i];
    for (let j = 1; j <= b.length; j++) {
      const replaced = Number(last[j - 1]) + Number(a[i - 1] !== b[j - 1]);
      const swapped = a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1] ? Number(older[j - 2]) + 1 : replaced;
      row.push(Math.min(Number(last[j]) + 1, Number(row[j - 1]) + 1, replaced, swapped));
    }
    [older, last] = [last, row];
  }
  return Number(last[b.length]);
}
