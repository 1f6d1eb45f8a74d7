// Pi reads its settings, extensions, skills and context files once. A child that waited must not run on old ones.

import { existsSync, lstatSync, readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve, sep } from "node:path";
import { type AgentSession, getAgentDir } from "@earendil-works/pi-coding-agent";
import { entriesOf, isFile } from "../files.ts";
import { ancestorsOf } from "../paths.ts";
import { configFolders } from "../pi-packages.ts";

const CONFIG_FILE = /\.(jsonc?|md|ya?ml|toml)$/;
/** Pi and its extensions rewrite these all the time, and do not depend on their contents at start-up. */
const VOLATILE_FILE = /cache|history|models-store|^auth\.json$/;
const CONTEXT_FILES = ["AGENTS.md", "AGENTS.override.md", "CLAUDE.md"];
const RELATIVE_IMPORT = /\b(?:from|import|require)\s*\(?\s*["'](\.{1,2}\/[^"'\n]*)["']/g;

/** Returns the function that tells whether any such file was added, changed or removed since this process began. */
export function watchStartupFiles(session: AgentSession): () => boolean {
  const cwd = session.sessionManager.getCwd();
  const roots = configFolders(cwd, getAgentDir());
  const configDirs = roots.flatMap((dir) => [dir, ...entriesOf(join(dir, "extensions"))]);
  const places = [...configDirs.flatMap(configFilesIn), ...discoverablePlaces(cwd, roots)];
  const known = new Set([...loadedFiles(session), ...places.filter((path) => existsSync(path))]);
  const absent = places.filter((path) => !known.has(path));
  const hasChanged = (path: string) => (changedAt(path) ?? Number.POSITIVE_INFINITY) >= performance.timeOrigin;
  // Lock files come and go in these folders, so their own times say nothing.
  const hasNewConfig = () => configDirs.flatMap(configFilesIn).some((path) => !known.has(path));
  return () => [...known].some(hasChanged) || absent.some((path) => existsSync(path)) || hasNewConfig();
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
  return [...spellings, join(path, "index.ts"), join(path, "index.js")].find(isFile);
}

/** The places in which Pi would find something new. `roots` are the folders with its configuration. */
function discoverablePlaces(cwd: string, roots: string[]): string[] {
  const ancestors = ancestorsOf(cwd);
  const extensionDirs = roots.map((dir) => join(dir, "extensions"));
  const sharedRoots = [homedir(), ...ancestors].map((dir) => join(dir, ".agents"));
  const skillDirs = [...roots, ...sharedRoots].map((dir) => join(dir, "skills"));
  return [
    ...extensionDirs,
    ...extensionDirs.flatMap(entriesOf).flatMap((path) => moduleAt(path) ?? []),
    ...skillDirs,
    ...skillDirs.flatMap(entriesOf),
    ...ancestors.flatMap((dir) => CONTEXT_FILES.map((name) => join(dir, name))),
  ];
}

function configFilesIn(dir: string): string[] {
  return entriesOf(dir).filter((path) => CONFIG_FILE.test(path) && !VOLATILE_FILE.test(basename(path)));
}

/** Unlike the time of modification, the time of change cannot be set back by a copy or a checkout. */
function changedAt(path: string): number | undefined {
  const link = lstatSync(path, { throwIfNoEntry: false });
  const target = link?.isSymbolicLink() ? statSync(path, { throwIfNoEntry: false }) : link;
  return link && target && Math.max(link.ctimeMs, target.ctimeMs);
}
