// Pi reads its settings, extensions, skills and context files once. A child that waited must not run on old ones.

import { existsSync, lstatSync, readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve, sep } from "node:path";
import type { AgentSession } from "@earendil-works/pi-coding-agent";
import { CONFIG_DIR_NAME, getAgentDir } from "@earendil-works/pi-coding-agent";
import { entriesOf } from "../files.ts";

const CONFIG_FILE = /\.(jsonc?|md|ya?ml|toml)$/;
/** Pi and its extensions rewrite these all the time, and do not depend on their contents at start-up. */
const VOLATILE_FILE = /cache|history|models-store|^auth\.json$/;
const CONTEXT_FILES = ["AGENTS.md", "AGENTS.override.md", "CLAUDE.md"];
const RELATIVE_IMPORT = /\b(?:from|import|require)\s*\(?\s*["'](\.{1,2}\/[^"'\n]*)["']/g;

/** Returns the function that tells whether any such file was added, changed or removed since this process began. */
export function watchStartupFiles(session: AgentSession): () => boolean {
  const cwd = session.sessionManager.getCwd();
  const loaded = new Set([...loadedFiles(session), ...discoverableFiles(cwd).filter((path) => existsSync(path))]);
  return () =>
    [...loaded].some((path) => changedAt(path) === undefined) ||
    [...loaded, ...discoverableFiles(cwd)].some((path) => (changedAt(path) ?? 0) >= performance.timeOrigin);
}

function loadedFiles({ resourceLoader: loader }: AgentSession): string[] {
  const code = new Set(loader.getExtensions().extensions.flatMap(({ resolvedPath }) => moduleAt(resolvedPath) ?? []));
  // An installed package changes only as a whole, which its entry file shows.
  for (const file of code)
    if (!file.includes(`${sep}node_modules${sep}`)) for (const each of importsOf(file)) code.add(each);
  const texts = [
    ...loader.getAgentsFiles().agentsFiles,
    ...loader.getAppendSystemPromptSources(),
    ...[loader.getSystemPromptSource()].filter((source) => source !== undefined),
  ];
  return [...code, ...texts.map(({ path }) => path), ...loader.getSkills().skills.map(({ filePath }) => filePath)];
}

function importsOf(file: string): string[] {
  const specifiers = [...readFileSync(file, "utf8").matchAll(RELATIVE_IMPORT)].map(([, specifier = ""]) => specifier);
  return specifiers.flatMap((specifier) => moduleAt(resolve(dirname(file), specifier)) ?? []);
}

function moduleAt(path: string): string | undefined {
  const spellings = [path, path.replace(/\.js$/, ".ts"), `${path}.ts`, `${path}.js`];
  return [...spellings, join(path, "index.ts"), join(path, "index.js")].find(
    (each) => existsSync(each) && statSync(each).isFile(),
  );
}

/** The places in which Pi, or an extension that looks for its configuration, would find something new. */
function discoverableFiles(cwd: string): string[] {
  const ancestors = [cwd];
  for (let dir = cwd; dirname(dir) !== dir; dir = dirname(dir)) ancestors.push(dirname(dir));
  const configDirs = [getAgentDir(), join(cwd, CONFIG_DIR_NAME)];
  const extensionDirs = configDirs.map((dir) => join(dir, "extensions"));
  const skillDirs = [...configDirs, ...[homedir(), ...ancestors].map((dir) => join(dir, ".agents"))].map((dir) =>
    join(dir, "skills"),
  );
  const installed = extensionDirs.flatMap(entriesOf);
  const configFiles = [...configDirs, ...installed]
    .flatMap(entriesOf)
    .filter((path) => CONFIG_FILE.test(path) && !VOLATILE_FILE.test(basename(path)));
  return [
    ...configFiles,
    ...extensionDirs,
    ...installed.flatMap((path) => moduleAt(path) ?? []),
    ...skillDirs,
    ...skillDirs.flatMap(entriesOf),
    ...ancestors.flatMap((dir) => CONTEXT_FILES.map((name) => join(dir, name))),
  ];
}

/** Unlike the time of modification, the time of change cannot be set back by a copy or a checkout. */
function changedAt(path: string): number | undefined {
  return existsSync(path) ? Math.max(statSync(path).ctimeMs, lstatSync(path).ctimeMs) : undefined;
}
