// Wine is evidence, not Windows. It has no git, and wine-preload.cjs stands in for bash and `taskkill /T`.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, openSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { lacks, PROGRAMS } from "./programs.ts";

describe.skipIf(lacks("Wine", "Node for Windows"))("under Wine", () => {
  const prefix = mkdtempSync(join(tmpdir(), "wine-"));
  const inWine = (name) => `Z:${join(import.meta.dirname, name)}`;
  const NODE_OPTIONS = `--no-deprecation --require "${inWine("wine-preload.cjs")}"`;
  const env = { ...process.env, WINEPREFIX: prefix, WINEDEBUG: "-all", NODE_OPTIONS };

  async function run(program, ...args) {
    const file = join(prefix, "output");
    const output = openSync(file, "w");
    await once(spawn(program, args, { env, stdio: ["ignore", output, output] }), "exit");
    return readFileSync(file, "utf8").trim();
  }
  const play = (scene) => run("wine", PROGRAMS["Node for Windows"].path, inWine("wine-driver.ts"), scene);

  beforeAll(() => run("wine", "reg", "add", "HKCU\\Software\\Wine", "/v", "Version", "/d", "win10", "/f"));
  // This ends the programs of this prefix alone.
  afterAll(() => run("wineserver", "--kill"));

  test("a cwd such as /c/… is on that drive", async () => {
    expect(await play("drive")).toBe('["completed",true]');
  });

  test("a deaf child is ended, although taskkill fails", async () => {
    expect(await play("deaf")).toBe('"inactive"');
  });

  test("a child, its shell and the shell's program end with a killed parent", async () => {
    expect(await play("orphan")).toBe("[[true,true,true],[false,false,false]]");
  });
});
