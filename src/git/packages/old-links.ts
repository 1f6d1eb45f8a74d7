// Migrates a worktree that version 0.2 made, in which links stood for the user's packages.

import { rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { isFolder, isLink, realPathOf } from "../../files.ts";
import { isInside } from "../../paths.ts";
import { moveToTrash } from "../../trash.ts";
import { listIgnored } from "../unsaved.ts";
import type { Worktree } from "../worktree.ts";
import { survey } from "./survey.ts";

/** Packages that the child installed itself stay. */
export async function removeOldLinks(agentDir: string, { root, userRoot, path }: Worktree): Promise<void> {
  // This one served all the worktrees of a project, and would serve new ones too.
  const shared = join(dirname(path), "node_modules");
  if (isLink(shared)) await rm(shared, { force: true });
  const entries = (await listIgnored(path)).filter((entry) => /(^|\/)node_modules\/$/.test(entry));
  for (const folder of entries.map((entry) => join(path, entry)).filter(isFolder)) {
    const { links, packageFiles } = await survey(folder);
    const leadsToUser = (link: string) => {
      const target = realPathOf(join(folder, link));
      return !isInside(path, target) && (isInside(root, target) || isInside(userRoot, target));
    };
    if (packageFiles === 0 || links.some(leadsToUser)) await moveToTrash(agentDir, folder);
  }
}
