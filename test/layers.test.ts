import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, sep } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "./support/pi.ts";

const SOURCE = join(ROOT, "src");
/** The first layer is the files that lie in `src/` itself, and the last the entries among them. */
const LAYERS = "shared agents git guest child store plan run supervisor flow session ui tools commands entries".split(
  " ",
);
const ENTRIES = ["extension.ts", "index.ts", "bootstrap.ts"];

function layerOf(file) {
  if (ENTRIES.includes(file)) return LAYERS.indexOf("entries");
  return file.includes(sep) ? LAYERS.indexOf(file.split(sep)[0]) : 0;
}

const files = readdirSync(SOURCE, { recursive: true }).filter((file) => file.endsWith(".ts"));
/** Types and dynamic imports count too. */
const imports = new Map(
  files.map((file) => {
    const specifiers = readFileSync(join(SOURCE, file), "utf8").matchAll(/(?:from |import\(|require\()"(\.[^"]+)"/g);
    return [file, [...specifiers].map(([, specifier]) => join(dirname(file), specifier))];
  }),
);

test("a folder imports only from those above it", () => {
  expect(imports.get("extension.ts")).toContain("bootstrap.ts");
  expect(files.filter((file) => layerOf(file) < 0)).toEqual([]);
  const upward = files.flatMap((file) =>
    imports.get(file).flatMap((target) => (layerOf(target) > layerOf(file) ? `${file} imports ${target}` : [])),
  );
  expect(upward).toEqual([]);
});

test("there is no import cycle", () => {
  const checked = new Set();
  const visit = (file, path) => {
    expect(path, `${[...path, file].join(" > ")} is a cycle`).not.toContain(file);
    if (checked.has(file)) return;
    for (const target of imports.get(file)) visit(target, [...path, file]);
    checked.add(file);
  };
  for (const file of files) visit(file, []);
});
