// What `git_read` lets git do. Only listed commands and options pass, spelt in full: git would take `--out` for
// `--output`, and the same letter is harmless to one command and reads a file in another.

interface Command {
  /** Patterns for whole arguments, parted by white space. */
  options: string;
  /** Put before the caller's arguments. None of `options` undoes them. */
  forced?: string[];
}

const DIFFING = String.raw`-[puwbsaRWz]+ -[UMCB]\d*%? -[SG].* --(no-)?(patch|renames|prefix|color) --color=never --raw
  --(stat|dirstat|unified|relative|find-renames|find-copies|word-diff|word-diff-regex|abbrev|stat-width)(=.*)? --text
  --(numstat|shortstat|summary|compact-summary|name-only|name-status|check|minimal|patience|histogram|full-index)
  --ignore-(all-space|space-change|space-at-eol|blank-lines|cr-at-eol) --function-context --pickaxe-(all|regex)
  --diff-(filter|algorithm)(=.*)? --no-(ext-diff|textconv) --exit-code --quiet`;

const WALKING = String.raw`-\d+ -n\d* -[iEFP] --(max-count|skip|since|until|after|before|author|committer|grep)(=.*)?
  --(branches|tags|remotes|date|format|pretty|decorate)(=.*)? --(no-)?(merges|abbrev-commit) --no-(walk|decorate)
  --(all|not|first-parent|reverse|oneline|graph|parents|left-right|left-only|right-only|cherry-pick|cherry-mark)
  --(topo-order|date-order|ancestry-path|full-history|all-match|invert-grep|regexp-ignore-case|extended-regexp)`;

const LISTING = "--(list|no-color) --(contains|no-contains|merged|no-merged|points-at|sort|format)(=.*)?";

const NO_PROGRAMS = ["--no-ext-diff", "--no-textconv"];
/** To see whether a submodule is dirty, git would run in it, with that repository's filters. */
const NO_SUBMODULES = "--ignore-submodules=dirty";
const HISTORY = { options: `${DIFFING} ${WALKING} -L.* -[mcg] --cc --follow`, forced: NO_PROGRAMS };

const COMMANDS: Record<string, Command> = {
  status: {
    options: "-[sbz]+ -u(no|normal|all)? --(short|branch|long|show-stash) --(porcelain|untracked-files|ignored)(=.*)?",
    forced: [NO_SUBMODULES],
  },
  diff: { options: `${DIFFING} --(cached|staged|merge-base|cc)`, forced: [...NO_PROGRAMS, NO_SUBMODULES] },
  log: HISTORY,
  show: HISTORY,
  blame: {
    options: String.raw`-L.* -[wselfnpt]+ -[MC]\d* --(line-)?porcelain --(date|since|abbrev)=.* --show-email --root`,
    forced: ["--no-textconv", "--no-ignore-revs-file"],
  },
  grep: {
    options: String.raw`-[nilLwvcEFPIhHoWp]+ -e.* -[ABC]?\d+ -[ABC] --(cached|untracked|and|or|not|count|name-only)
      --(line-number|ignore-case|word-regexp|fixed-strings|extended-regexp|files-with-matches|heading|no-color)`,
  },
  shortlog: { options: `${WALKING} -[sne]+ --(summary|numbered|email)`, forced: ["--default", "HEAD"] },
  describe: { options: "--(tags|all|always|long|contains|exact-match) --(abbrev|match)=.*" },
  branch: { options: `${LISTING} -[arv]+ --(all|remotes|verbose|show-current)`, forced: ["--list"] },
  tag: { options: String.raw`${LISTING} -l -n\d*`, forced: ["--list"] },
  "ls-files": { options: "-[cdmosuitz]+ --(cached|deleted|modified|others|stage|unmerged|ignored|exclude-standard)" },
  "ls-tree": { options: "-[rdtlz]+ --(name-only|long|full-tree|full-name)" },
  "rev-parse": {
    options: String.raw`-q --(verify|quiet|abbrev-ref|symbolic-full-name|show-toplevel|show-prefix|git-dir)
      --is-inside-work-tree --short(=\d+)?`,
  },
  "rev-list": { options: `${WALKING} --count` },
  "merge-base": { options: "--(all|is-ancestor|fork-point|octopus)" },
  "cat-file": { options: "-[ptse]" },
};

export const GIT_COMMANDS = Object.keys(COMMANDS);

/** The arguments to give git for those of a call. Throws when any of them is not known to be harmless. */
export function gitArguments(args: string[]): string[] {
  const start = args.findIndex((arg) => arg !== "git" && arg !== "--no-pager");
  const [name = "", ...rest] = args.slice(start);
  const command = Object.hasOwn(COMMANDS, name) ? COMMANDS[name] : undefined;
  if (!command) throw new Error(`git_read cannot run "${name}"; start args with one of ${GIT_COMMANDS.join(", ")}.`);

  // Values and paths are checked too, because only git knows whether `--` ends the options or is itself a value.
  const allowed = new RegExp(`^(--|${command.options.split(/\s+/).join("|")})$`, "s");
  const checksSignature = (arg: string) => /%[-+ ]?G[GSKFPT?]|%\(\*?signature/.test(arg);
  const refused = rest.find((arg) => (arg.startsWith("-") && !allowed.test(arg)) || checksSignature(arg));
  if (refused !== undefined) {
    const advice = "leave it out, write each option in full, or attach a value that starts with - to its option";
    throw new Error(`git_read does not allow "${refused}" for ${name}; ${advice}.`);
  }
  // `branch` refuses to both list and show the current branch.
  if (name === "branch" && rest.join() === "--show-current") return [name, ...rest];
  return [name, ...(command.forced ?? []), ...rest];
}
