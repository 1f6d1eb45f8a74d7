import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { lacks, PROGRAMS } from "./programs.ts";

/** Fetches what it can, and says at the end which checks were left out. */
export default function setUp() {
  for (const [name, { install, source }] of Object.entries(PROGRAMS)) {
    if (!lacks(name) || !install) continue;
    console.log(`Fetching ${source} into .hosts/`);
    try {
      install();
    } catch (error) {
      console.error(error.message);
    }
  }
  // Every sandbox lies in this folder, so every path has a space in it.
  const folder = mkdtempSync(join(tmpdir(), "pi hosts "));
  process.env.TMPDIR = folder;
  return () => {
    rmSync(folder, { recursive: true, force: true });
    for (const [name, { source }] of Object.entries(PROGRAMS))
      if (lacks(name)) console.log(`Left out: ${name}, which needs ${source}.`);
    console.log("Left out: macOS and Windows themselves.");
  };
}
