// The model chooses `cwd`, and gates, settings and MCP servers all depend on the folder in which Pi runs.

import { existsSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { CONFIG_DIR_NAME } from "@earendil-works/pi-coding-agent";
import type { Agent } from "../agents/agent.ts";
import { entriesOf, isCheckout, textOf } from "../files.ts";
import type { GuestConfig } from "../guest/protocol.ts";
import { isInside, movedPath } from "../paths.ts";
import type { Parent } from "./parent.ts";
import { hasSavedTrust } from "./trust.ts";
import type { Workplace } from "./workplace.ts";

/** How a child comes to work in another folder than its parent without losing the parent's rules. */
export interface FolderPlan {
  /** Where the child's Pi runs. */
  workplace: Workplace;
  /** Another folder, whose project extensions the child loads too. */
  extensionsFrom?: string;
  guest: Pick<GuestConfig, "workFolder" | "elsewhere">;
}

const CONFIG_FILE = /\.(jsonc?|ya?ml|toml)$/;
/** A file with one of these words in a key holds rules, and is not merely an extension's data. */
const RULE_KEY =
  /(allow|deny|block|protect|permission|sandbox|polic|exclude|include|approve|shellPath|shellCommand)\w*["']?\s*[:=]|\b(en|dis)abled["']?\s*[:=]/i;

export function planFolder(workplace: Workplace, agent: Agent, parent: Parent): FolderPlan {
  const { source, cwd, worktreeFolder, isolated, inWorktree } = workplace;
  if (source === parent.cwd) return { workplace, guest: {} };
  const isInWorktree = isolated || inWorktree;
  const keepsRules = agent.extensions === undefined && !parent.settings.allowWiderTools;
  // The worktree of a repository below the parent's folder has no counterpart of that folder.
  const stays = isInside(parent.cwd, source)
    ? !(isInWorktree && isInOwnRepository(source, parent.cwd))
    : parent.hasGates && keepsRules && !isInWorktree;
  if (!stays) return planElsewhere(workplace, keepsRules, parent);

  // Pi runs where the parent does, so every rule holds as it does there. Only the child's tools move.
  const up = (folder: string) => movedPath(parent.cwd, source, folder);
  const isTrusted = () => parent.flags.projectTrustOverride !== false && hasSavedTrust(source, parent.agentDir);
  return {
    workplace: { ...workplace, source: parent.cwd, cwd: up(cwd), worktreeFolder: worktreeFolder && up(worktreeFolder) },
    extensionsFrom: existsSync(join(source, CONFIG_DIR_NAME)) && isTrusted() ? source : undefined,
    guest: { workFolder: { path: relative(parent.cwd, source), hasContextFiles: !parent.flags.noContextFiles } },
  };
}

function planElsewhere(workplace: Workplace, keepsRules: boolean, parent: Parent): FolderPlan {
  const { cwd, settings, enabledModels, approved } = parent;
  const { source } = workplace;
  const differentRules = keepsRules ? [...rulesOnlyIn(cwd, source), ...rulesOnlyIn(source, cwd)] : [];
  const elsewhere = { differentRules, settings, enabledModels };
  return { workplace, extensionsFrom: approved ? cwd : undefined, guest: { elsewhere } };
}

function isInOwnRepository(folder: string, top: string): boolean {
  return folder !== top && (isCheckout(folder) || isInOwnRepository(dirname(folder), top));
}

/** The files under `folder`'s `.pi` that hold rules, and of which `other` has no equal copy. */
function rulesOnlyIn(folder: string, other: string): string[] {
  const config = join(folder, CONFIG_DIR_NAME);
  const extensions = join(config, "extensions");
  const files = [config, extensions, ...entriesOf(extensions)].flatMap(entriesOf);
  // This extension's own settings reach the child directly.
  const holdsRules = (text: string) => RULE_KEY.test(text.replace(/"(allowWiderTools|excludeExtensions)"/g, ""));
  return files
    .filter((file) => CONFIG_FILE.test(file) && !/^(package|tsconfig)/.test(basename(file)))
    .filter((file) => holdsRules(textOf(file)) && textOf(file) !== textOf(movedPath(file, folder, other)));
}
