// Finds a model for a name as other tools' files write it: with no provider, and often for a retired version.

interface Model {
  provider: string;
  id: string;
}

type FamilyMatch<T> = { kind: "match"; model: T } | { kind: "no_credentials" } | { kind: "no_vendor" };

/** The words that name a family. An earlier one wins, so `claude-sonnet-4` is a Sonnet and not just any Claude. */
const FAMILIES =
  "sonnet opus haiku claude gpt codex o gemini grok composer deepseek qwen kimi glm minimax mistral llama".split(" ");

/** Words that say nothing about a model's size or purpose. */
const FILLER = /^(claude|anthropic|latest|preview|exp|v|us|eu|apac|global)$/;

/**
 * The best of `available` in the family of `written`, on `provider` if that has one: the same variant (`mini`, `pro`),
 * then the same version, then the newest.
 */
export function matchFamily<T extends Model>(written: string, available: T[], provider?: string): FamilyMatch<T> {
  const wanted = parse(written.replace(/^opusplan$/i, "opus"));
  // OpenAI's `o3` is the only family whose word is a single letter.
  const family = FAMILIES.find((word) => wanted.words.includes(word) && (word !== "o" || /^o\d/i.test(written)));
  if (!family || written.includes("/")) return { kind: "no_vendor" };

  const members = available.flatMap((model) => {
    const { words, version } = parse(model.id.replace(/.*\//, ""));
    if (!words.includes(family) || (family === "o" && words[0] !== "o")) return [];
    const extra = words.filter((word) => !wanted.words.includes(word) && !FILLER.test(word));
    const missing = wanted.words.filter((word) => !words.includes(word) && !FILLER.test(word));
    return { model, version, distance: extra.length + missing.length };
  });
  const local = members.filter(({ model }) => model.provider === provider);
  const [best] = (local.length > 0 ? local : members).sort(
    (a, b) =>
      a.distance - b.distance ||
      Number(b.version === wanted.version) - Number(a.version === wanted.version) ||
      b.version - a.version ||
      a.model.id.length - b.model.id.length,
  );
  return best ? { kind: "match", model: best.model } : { kind: "no_credentials" };
}

/** `Claude Sonnet 4.5 (copilot)` and `claude-sonnet-4-5-20250929` have the same words and version. */
function parse(name: string): { words: string[]; version: number } {
  const bare = name.toLowerCase().replace(/[([].*/, "");
  const [, major, minor = 0] = /(?<!\d)(\d\d?)(?:[.-](\d\d?))?(?!\d)/.exec(bare) ?? [];
  return { words: bare.match(/[a-z]+/g) ?? [], version: major ? Number(major) * 100 + Number(minor) : -1 };
}
