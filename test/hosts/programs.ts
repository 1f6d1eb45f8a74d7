// The programs that the host checks need. Those from npm and conda-forge are fetched into .hosts/.
import { execFileSync } from "node:child_process";
import { cpSync, existsSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { PI_PACKAGE, ROOT } from "../support/pi.ts";

const HOSTS = join(ROOT, ".hosts");
const PI_NAME = "@earendil-works/pi-coding-agent";
const run = (program, ...args) => execFileSync(program, args, { stdio: "pipe" });

function fromNpm(folder, spec, file) {
  const prefix = join(HOSTS, folder);
  return {
    path: join(prefix, "node_modules", file),
    source: `${spec} from npm`,
    install: () => run("npm", "install", "--prefix", prefix, "--ignore-scripts", "--no-audit", "--no-fund", spec),
  };
}

function fromConda(folder, spec, file, ...options) {
  const prefix = join(HOSTS, folder);
  const channel = ["--override-channels", "--channel", "conda-forge"];
  return {
    path: join(prefix, file),
    source: `${spec} from conda-forge, through micromamba`,
    install: () => run("micromamba", "create", "--yes", "--prefix", prefix, ...channel, ...options, spec),
  };
}

function fromDebian(name, packages) {
  const paths = [...process.env.PATH.split(delimiter), "/usr/sbin"].map((folder) => join(folder, name));
  return { path: paths.find((path) => existsSync(path)) ?? "", source: `apt-get install ${packages}` };
}

/** Compiles Pi as its own release does. It lies beside Bun's folder, since conda's Bun needs `../lib`. */
function compiled(bun) {
  const path = join(bun.path, "../../compiled/pi");
  const install = () => {
    if (!existsSync(bun.path)) bun.install();
    const options = ["--no-compile-autoload-bunfig", "--no-compile-autoload-dotenv", "--compile-autoload-package-json"];
    run(bun.path, "build", "--compile", ...options, join(PI_PACKAGE, "dist/bun/cli.js"), "--outfile", path);
    for (const file of ["package.json", "dist/modes/interactive/theme", "dist/modes/interactive/assets"])
      cpSync(join(PI_PACKAGE, file), join(dirname(path), file.split("/").at(-1)), { recursive: true });
  };
  return { path, source: bun.source, install };
}

const pi = (version) => fromNpm(`pi-${version}`, `${PI_NAME}@${version}`, `${PI_NAME}/dist/bundle/cli.js`);

export const PROGRAMS = {
  "Pi 1.10.0": pi("1.10.0"),
  "Pi 1.9.1": pi("1.9.1"),
  "Pi 0.87.1": pi("0.87.1"),
  "git 2.34": fromConda("git-2.34", "git=2.34.1", "bin/git"),
  "git 2.33": fromConda("git-2.33", "git=2.33.0", "bin/git"),
  "Bun 1.3": compiled(fromConda("bun-1.3", "bun=1.3.11", "bin/bun")),
  "Bun 1.5": compiled(fromNpm("bun-1.5", "@oven/bun-linux-x64@1.5.0", "@oven/bun-linux-x64/bin/bun")),
  "Node for Windows": fromConda("node-windows", "nodejs=22.22.2", "node.exe", "--platform", "win-64"),
  Wine: fromDebian("wine", "wine wine64"),
  bubblewrap: fromDebian("bwrap", "bubblewrap"),
  sshd: fromDebian("sshd", "openssh-server"),
  Slurm: fromDebian("slurmd", "slurmctld slurmd slurm-client munge"),
};

export const lacks = (...names) => names.some((name) => !existsSync(PROGRAMS[name].path));
