// A worktree's own Python environment. The user's may take gigabytes, so it is layered over and not copied.

import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { basename, delimiter, extname, isAbsolute, join, resolve } from "node:path";
import { digest } from "../../digest.ts";
import { messageOf } from "../../errors.ts";
import { entriesOf, isFile, isFolder, readBytes, realPathOf, textOf } from "../../files.ts";
import { isInside, movedPath } from "../../paths.ts";
import { runProgram } from "../../programs.ts";
import { shellWord } from "../../shell.ts";
import { forEachInSlices } from "../../waiting.ts";
import type { Worktree } from "../worktree.ts";
import {
  activeLayer,
  BIN,
  isVirtualEnvironment,
  type Layer,
  layerInPlace,
  layersFileOf,
  pythonOf,
} from "./environments.ts";

/** A first line that starts Python, or the three with which pip and uv do so for a path that is long or has spaces. */
const PYTHON_HEADER = /^(?:#!\/bin\/sh\n'''exec' .*python.*\n' '''|#!.*(?:python|pypy).*)\n/;
const MAX_SHEBANG_LENGTH = 127;

/** Runs at each start of the layer's Python, after the constants that it uses. */
const START_UP = `
import sys

# Python would write its bytecode beside the user's packages.
sys.dont_write_bytecode = True

import glob, os, site

def is_inside(folder, path):
    return os.path.join(path, "").startswith(os.path.join(folder, ""))

def source_of(folder):
    """A strict editable install is a tree of links to the source files."""
    if os.path.basename(folder).startswith("__editable__."):
        for link in glob.iglob(os.path.join(glob.escape(folder), "**", "*.py"), recursive=True):
            target, name = os.path.realpath(link), os.path.relpath(link, folder)
            if target != link and target.endswith(os.sep + name):
                return target[: -len(name) - 1]
    return folder

for packages in SITE_PACKAGES:
    site.addsitedir(packages)

# An editable install has put a folder of the checkout on the path. The worktree's takes its place.
for index, entry in enumerate(list(sys.path)):
    real = source_of(os.path.realpath(entry))
    if os.path.isabs(entry) and is_inside(CHECKOUT, real) and not is_inside(WORKTREE, real):
        own = os.path.normpath(os.path.join(WORKTREE, os.path.relpath(real, CHECKOUT)))
        if os.path.exists(own) and not is_inside(ENVIRONMENT, real):
            sys.path[index] = own
            # "setup.py develop" keeps a package's metadata beside its source, where git ignores it.
            if any(glob.glob(os.path.join(glob.escape(each), "*.egg-link")) for each in SITE_PACKAGES):
                sys.path.append(entry)
`;

export function lacksLayer(worktree: Worktree): boolean {
  const layer = activeLayer(worktree);
  return layer !== undefined && !existsSync(layer.path);
}

/** Makes the active layer, and one for each environment among `ignored`, the checkout's ignored files. Returns the broken ones. */
export async function makeLayers(worktree: Worktree, ignored: string[], signal: AbortSignal): Promise<string[]> {
  const layers = new Map<string, Layer>();
  const add = (layer?: Layer) => layer && layers.set(layer.path, layer);
  const candidates = ignored.filter((entry) => entry.endsWith("/") || entry.endsWith("venv"));
  await forEachInSlices(candidates, (entry) => add(layerInPlace(worktree, resolve(worktree.root, entry))));
  add(activeLayer(worktree));
  const broken: string[] = [];
  for (const layer of layers.values()) {
    try {
      await makeLayer(worktree, layer, signal);
    } catch (error) {
      signal.throwIfAborted();
      // Without its layer, an environment that works would take the child's installs.
      const [start] = await Promise.allSettled([
        runProgram(pythonOf(layer.source) ?? "", ["-I", "-B", "-c", ""], signal),
      ]);
      if (start.status === "fulfilled")
        throw new Error(`No Python environment could be made over ${layer.source}: ${messageOf(error)}`);
      await rm(layer.path, { recursive: true, force: true });
      broken.push(`${layer.source} (its Python does not start)`);
    }
  }
  return broken;
}

async function makeLayer(worktree: Worktree, layer: Layer, signal: AbortSignal): Promise<void> {
  const { source, path } = layer;
  appendFileSync(layersFileOf(worktree), `${path}\n`);
  mkdirSync(path, { recursive: true });
  writeFileSync(join(path, ".gitignore"), "*\n");
  writeFileSync(join(path, "CACHEDIR.TAG"), "Signature: 8a477f597d28d172789f06886806bc55\n");
  const seesSystem = /^include-system-site-packages *= *true/im.test(textOf(join(source, "pyvenv.cfg")));
  const options = ["--without-pip", ...(seesSystem ? ["--system-site-packages"] : [])];
  await runProgram(pythonOf(source) as string, ["-I", "-B", "-m", "venv", ...options, path], signal);

  const [own = ""] = sitePackagesOf(path);
  const users = sitePackagesOf(source);
  const constants = {
    CHECKOUT: worktree.root,
    WORKTREE: worktree.path,
    ENVIRONMENT: realPathOf(source),
    SITE_PACKAGES: users,
  };
  const assignments = Object.entries(constants).map(([name, value]) => `${name} = ${JSON.stringify(value)}\n`);
  // A layer may lie over another, so the names differ. Python reads this file last, after those of the layer's installs.
  const module = `_subagent_layer_${digest([path], 8)}`;
  writeFileSync(join(own, `${module}.py`), assignments.join("") + START_UP);
  writeFileSync(join(own, `zz${module}.pth`), `import ${module}\n`);
  await forEachInSlices(users.flatMap(entriesOf), (file) => shadowImportHook(file, own, worktree));
  await forEachInSlices(entriesOf(join(source, BIN)), (program) => addProgram(program, layer));
  addPip(layer);
}

function sitePackagesOf(environment: string): string[] {
  const libraries = ["lib", "lib64", "Lib"].map((name) => join(environment, name));
  const folders = [...libraries, ...libraries.flatMap(entriesOf)].map((folder) => join(folder, "site-packages"));
  return [...new Set(folders.filter(isFolder).map(realPathOf))];
}

/** Other editable installs are a module with the checkout's paths in it. Python finds the layer's copy of that first. */
function shadowImportHook(file: string, sitePackages: string, { root, path }: Worktree): void {
  if (!/editable.*\.py$/.test(basename(file))) return;
  const text = textOf(file).replace(/(['"])([^'"\n]+)\1/g, (literal, _quote, written: string) => {
    const place = written.replaceAll("\\\\", "\\");
    // The path of a single module is written without its extension.
    const extension = existsSync(place) ? "" : ".py";
    const real = realPathOf(place + extension);
    const own = movedPath(real, root, path);
    const isOwnCode = isAbsolute(place) && isInside(root, real) && existsSync(own);
    return isOwnCode ? JSON.stringify(own.slice(0, own.length - extension.length)) : literal;
  });
  writeFileSync(join(sitePackages, basename(file)), text);
}

/** Gives the layer a program of the user's environment. A Python script then runs in the layer. */
function addProgram(program: string, { source, path }: Layer): void {
  const own = join(path, BIN, basename(program));
  if (existsSync(own) || !isFile(program) || /^(de)?activate/i.test(basename(program))) return;
  const python = pythonOf(path) as string;
  const header = PYTHON_HEADER.exec(readBytes(program, 0, 1024).toString("latin1"))?.[0];
  if (header) {
    write(own, Buffer.concat([Buffer.from(headerFor(python)), readFileSync(program).subarray(header.length)]));
  } else if (extname(program) === ".exe") {
    // On Windows a script is a program with a zip archive in it, which any Python can run.
    const words = readFileSync(program).includes("__main__.py") ? [python, program] : [program];
    write(own.slice(0, -4), launcher(...words));
    write(`${own.slice(0, -4)}.cmd`, `@${words.map((word) => `"${word}"`).join(" ")} %*\r\n`);
  } else if (isVirtualEnvironment(source)) {
    // An install would write through a link. Conda's many other programs stay on the PATH.
    write(own, launcher(program));
  }
}

/** An environment that uv made has no pip, so the next one on the PATH would install into its own. */
function addPip({ path }: Layer): void {
  const folders = (process.env.PATH ?? "").split(delimiter).filter(isAbsolute);
  const pip = ["pip", "pip3"].flatMap((name) => folders.map((folder) => join(folder, name))).find(isFile);
  const missing = ["pip", "pip3"].map((name) => join(path, BIN, name)).filter((file) => !existsSync(file));
  for (const file of pip ? missing : []) write(file, launcher(pip as string, "--python", pythonOf(path) as string));
}

function write(program: string, content: string | Buffer): void {
  writeFileSync(program, content, { mode: 0o755 });
}

function launcher(...words: string[]): string {
  return `#!/bin/sh\nexec ${words.map(shellWord).join(" ")} "$@"\n`;
}

function headerFor(python: string): string {
  const fitsShebang = !/\s/.test(python) && python.length < MAX_SHEBANG_LENGTH - 2;
  return fitsShebang ? `#!${python}\n` : `#!/bin/sh\n'''exec' ${shellWord(python)} "$0" "$@"\n' '''\n`;
}
