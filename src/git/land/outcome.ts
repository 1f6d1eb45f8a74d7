import type { Landing } from "../../library.d.ts";
import { ignoreError } from "../../log.ts";
import { listCommits } from "../history.ts";
import { nameOf } from "../trees.ts";
import type { Landed } from "./transaction.ts";

const MANIFEST =
  /(^|\/)(package(-lock)?\.json|npm-shrinkwrap\.json|pnpm-(lock|workspace)\.yaml|(yarn|bun|uv|poetry|pdm|Pipfile)\.lock|bun\.lockb|pyproject\.toml|setup\.(py|cfg)|requirements[^/]*\.txt|Pipfile|environment\.ya?ml)$/;

export const NOTHING_LANDED: Landing = { applied: [], deleted: [], manifests: [], commits: [] };

/** What a caller is told of a landing. It never rejects, since the landing stands. */
export async function describeLanding(root: string, { files, head, originals }: Landed): Promise<Landing> {
  const listed = head ? await listCommits(root, head.to, head.from).catch(ignoreError("listing commits")) : [];
  const commits = listed?.map(({ id, message }) => ({ id, subject: message.split("\n", 1)[0] ?? "" }));
  return {
    applied: files.map(nameOf),
    deleted: files.filter(({ after }) => !after).map(nameOf),
    manifests: files.filter(({ path }) => MANIFEST.test(path)).map(nameOf),
    commits: commits ?? [{ id: head?.to ?? "", subject: "" }],
    committedOn: head?.branch,
    originals,
  };
}

/** `undone` is the landing that has taken `earlier` back. */
export async function describeUndoing(root: string, earlier: Landed, undone: Landed & { stillStaged: string[] }) {
  const { applied, deleted, manifests, originals } = await describeLanding(root, { ...undone, head: undefined });
  const { commits } = await describeLanding(root, earlier);
  return { changed: applied, deleted, manifests, originals, commits, stillStaged: undone.stillStaged };
}
