// Where agent files are looked for.

import { type Dirent, readdirSync, realpathSync } from "node:fs";
import { sep } from "node:path";
import { codeOf, messageOf } from "../errors.ts";
import { isCheckout } from "../files.ts";
import { ancestorsOf } from "../paths.ts";

export const MAX_AGENTS = 2000;

/** The folders from the repository's root down to `cwd`, or only `cwd` when it is in no repository. */
export function projectFolders(cwd: string): string[] {
  const ancestors = ancestorsOf(cwd);
  return ancestors.slice(0, ancestors.findIndex(isCheckout) + 1 || 1).reverse();
}

/** The Markdown files below `root`, sorted. The walk stops soon after the limit, so a huge folder is refused quickly. */
export function markdownIn(root: string, diagnostics: string[]): string[] {
  const files: string[] = [];
  const seen = new Set<string>();
  const walk = (dir: string) => {
    let children: Dirent[];
    try {
      const real = realpathSync.native(dir);
      if (seen.has(real)) return;
      seen.add(real);
      children = readdirSync(dir, { withFileTypes: true });
    } catch (error) {
      const absent = /^(ENOENT|ENOTDIR|ELOOP)$/.test(codeOf(error) ?? "");
      if (!absent) diagnostics.push(`${dir}: ${messageOf(error)}`);
      return;
    }
    for (const child of children.sort((a, b) => (a.name < b.name ? -1 : 1))) {
      if (files.length > MAX_AGENTS) return;
      if (child.name.startsWith(".") || child.name === "node_modules") continue;
      if (!child.isDirectory() && /\.md$/i.test(child.name)) files.push(dir + sep + child.name);
      else if (!child.isFile()) walk(dir + sep + child.name);
    }
  };
  walk(root);
  return files;
}
