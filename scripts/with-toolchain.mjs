// Runs a Node script of this project after installing what it needs. Itself runs on Node 18 and later.
import { spawnSync } from "node:child_process";
import { existsSync, statSync } from "node:fs";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("..", import.meta.url));
const toolchain = join(root, ".toolchain");
const windows = process.platform === "win32";
const env = { ...process.env, PATH: [join(toolchain, "bin"), process.env.PATH].join(delimiter) };
const [script, ...args] = process.argv.slice(2);

const output = (command, ...words) => spawnSync(command, words, { env, encoding: "utf8" }).stdout?.trim() ?? "";

function run(command, words, options = {}) {
  const { status } = spawnSync(command, words, { cwd: root, env, stdio: "inherit", ...options });
  if (status !== 0) process.exit(status ?? 1);
}

const [major, minor] = output("node", "-p", "process.versions.node").split(".").map(Number);
const needsTerminal = /vitest|screenshot/.test(script) && !windows;
const missing = [
  !(major > 22 || (major === 22 && minor >= 19)) && ["nodejs=24", "Node 22.19 or newer"],
  !output("rg", "--version") && ["ripgrep", "ripgrep"],
  !output("fd", "--version") && !output("fdfind", "--version") && ["fd-find", "fd"],
  needsTerminal && !output("tmux", "-V") && ["tmux", "tmux"],
].filter(Boolean);

if (missing.length > 0) {
  const names = missing.map(([, name]) => name).join(", ");
  if (windows || !output("micromamba", "--version")) {
    console.error(`This needs ${names}. Install that, or install micromamba to have it fetched into .toolchain/.`);
    process.exit(1);
  }
  console.error(`Fetching ${names} from conda-forge into .toolchain/`);
  const verb = existsSync(join(toolchain, "conda-meta")) ? "install" : "create";
  const packages = missing.map(([spec]) => spec);
  run("micromamba", [
    verb,
    "--yes",
    "--quiet",
    "--prefix",
    toolchain,
    "--override-channels",
    "-c",
    "conda-forge",
    ...packages,
  ]);
}

const changed = (path) => statSync(join(root, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;
if (!changed("node_modules/vitest") || changed("node_modules/.package-lock.json") < changed("package-lock.json")) {
  run("npm", ["ci", "--include=dev", "--no-audit", "--no-fund", "--loglevel=error"], { shell: windows });
}
run("node", [script, ...args]);
