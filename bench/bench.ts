// `npm run bench [-- section ...]` prints the tables of docs/performance.md, where the method is described.
import { cpus } from "node:os";
import { agents } from "./agents.ts";
import { background } from "./background.ts";
import { interfaces } from "./interfaces.ts";
import { items } from "./items.ts";
import { packages } from "./packages.ts";
import { peers } from "./peers.ts";
import { tokens } from "./tokens.ts";
import { ui } from "./ui.ts";
import { stalls, worktrees } from "./worktrees.ts";

const SECTIONS = { peers, tokens, items, background, worktrees, packages, stalls, agents, interfaces, ui };
const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SECTIONS);
const unknown = chosen.find((name) => !Object.hasOwn(SECTIONS, name));
if (unknown) throw new Error(`No section "${unknown}"; there are ${Object.keys(SECTIONS).join(", ")}.`);

console.log(`${process.platform}, ${cpus().length} cores of ${cpus()[0].model}, Node ${process.version}`);
for (const name of chosen) await SECTIONS[name]();
