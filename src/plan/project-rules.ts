// Extensions look for a project's rules under `.pi` in the folder in which Pi runs, and so miss them in any other.

import { existsSync, readFileSync } from "node:fs";
import { basename, join, relative } from "node:path";
import { CONFIG_DIR_NAME } from "@earendil-works/pi-coding-agent";
import { entriesOf } from "../files.ts";
import type { Parent } from "./parent.ts";

const RULE_FILE = /\.(jsonc?|ya?ml|toml)$/;
const NOT_RULES = /^(settings|mcp|package|package-lock|tsconfig|keybindings)\.json$/;
/** The settings that protect nothing, or that reach the child in another way. */
const HARMLESS_SETTING =
  /^(\$schema|packages|extensions|skills|prompts|themes?|subagent|default\w+|enabledModels|compaction|retry|sessionDir|quietStartup|hideThinkingBlock)$/;

/** The files of the parent's project that may hold an extension's rules, and that `folder` has no equal copy of. */
export function rulesLeftBehind(folder: string, { cwd, approved }: Parent): string[] {
  if (folder === cwd) return [];
  const config = join(cwd, CONFIG_DIR_NAME);
  const extensions = join(config, "extensions");
  const files = [config, extensions, ...entriesOf(extensions)].flatMap(entriesOf);
  const settings = join(config, "settings.json");
  const isRules = (file: string) =>
    file === settings ? approved === true && holdsRules(file) : RULE_FILE.test(file) && !NOT_RULES.test(basename(file));
  const hasCopy = (file: string) => {
    const copy = join(folder, relative(cwd, file));
    return existsSync(copy) && readFileSync(copy).equals(readFileSync(file));
  };
  return files.filter((file) => isRules(file) && !hasCopy(file));
}

function holdsRules(settings: string): boolean {
  const keys = Object.keys(JSON.parse(readFileSync(settings, "utf8").trim() || "{}"));
  return keys.some((key) => !HARMLESS_SETTING.test(key));
}
