// Reading a child's commits, and writing them again.

import { SUBJECTS } from "./base.ts";
import { type GitOptions, git, gitList, gitMaybe } from "./git.ts";
import { OWN_EMAIL, OWN_IDENTITY } from "./trees.ts";

export interface Commit {
  id: string;
  parents: string[];
  tree: string;
  author: { name: string; email: string; date: string };
  message: string;
}

/** The commits on the main line of `tip` that none of `known` has, oldest first. */
export async function listCommits(root: string, tip: string, ...known: string[]): Promise<Commit[]> {
  const format = ["--no-show-signature", "--encoding=UTF-8", "--date=raw", "--format=%H%n%P%n%T%n%an%n%ae%n%ad%n%B"];
  const range = [tip, ...known.map((commit) => `^${commit}`), "--"];
  return (await gitList(root, ["log", "-z", "--first-parent", "--reverse", ...format, ...range])).map((record) => {
    const [id = "", parents = "", tree = "", name = "", email = "", date = "", ...lines] = record.split("\n");
    return { id, parents: parents.split(" "), tree, author: { name, email, date }, message: lines.join("\n").trim() };
  });
}

/** Whether it holds what a child left uncommitted, which no hook has seen. */
export function isLeftOver({ message }: Commit): boolean {
  return message === SUBJECTS.leftOver;
}

/** Those whose messages say what the child did: no merges, and none of this extension's bookkeeping. */
export function describing(commits: Commit[]): Commit[] {
  return commits.filter(({ parents, message }) => parents.length === 1 && !Object.values(SUBJECTS).includes(message));
}

/** Commits `tree` with the first author and all the messages of `commits`, signed if the user signs. No hook runs. */
export async function recommit(root: string, tree: string, parent: string, commits: Commit[], fallback: string) {
  const sources = describing(commits);
  const [identity, signs] = await Promise.all([
    identityFor(root),
    gitMaybe(root, ["config", "--bool", "commit.gpgSign"]),
  ]);
  // A child that amends a commit of ours keeps our name on it.
  const author = sources.map((commit) => commit.author).find(({ email }) => email !== OWN_EMAIL);
  const env = author && { GIT_AUTHOR_NAME: author.name, GIT_AUTHOR_EMAIL: author.email, GIT_AUTHOR_DATE: author.date };
  const input = `${sources.map(({ message }) => message).join("\n\n") || fallback}\n`;
  const options: GitOptions = { config: [...identity, "i18n.commitEncoding=UTF-8"], env, input };
  return git(root, ["commit-tree", ...(signs === "true" ? ["--gpg-sign"] : []), "-p", parent, tree], options);
}

/** The settings that give git an identity if the user has none. */
export async function identityFor(root: string): Promise<string[]> {
  return (await gitMaybe(root, ["var", "GIT_COMMITTER_IDENT"])) ? [] : OWN_IDENTITY;
}
