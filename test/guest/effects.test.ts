import * as fc from "fast-check";
import { expect, test } from "vitest";
import { commandsIn } from "../../src/guest/commands.ts";
import { changedPlaces, changesStash, installFolder } from "../../src/guest/effects.ts";
import { SEEDED } from "../support/test.ts";

const of = (script, effect) => commandsIn(script, "/w").flatMap((command) => effect(command) ?? []);

test.for([
  ["npm install", ["/w"]],
  ["(cd web && npm rebuild) && (cd api && CI=1 timeout 60 npm --silent ci)", ["/w/web", "/w/api"]],
  ["if true; then yarn --frozen-lockfile; else npx pnpm -C web add x; fi", ["/w", "/w/web"]],
  ["bash -c 'cd web; npm i --prefix=deep'", ["/w/web/deep"]],
  ["npm test -- -t 'should add item'; npm run db up; yarn --cwd web test; yarn -v; npm i -g x", []],
  ["grep 'yarn|npm install' .; cat > README <<END\nnpm install\nEND", []],
])("%j installs in %j", ([script, folders]) => {
  expect(of(script, installFolder)).toEqual(folders);
});

test.for([
  ["cp -r a b 2>&1; mv c d >log", ["b", "log", "d", "c", "d"]],
  ["sed -i 's|a|b|;s/c/d/' f; { echo x; } >> g", ["s|a|b|;s/c/d/", "f", "g"]],
  ["sed -n 1p f; grep -i touch f; diff fix.patch f < g", []],
])("%j changes %j", ([script, words]) => {
  expect(of(script, changedPlaces).map(({ word }) => word)).toEqual(words);
});

test.for([
  ["git stash", true],
  ["true && git --no-pager -C . stash pop", true],
  ["git stash list; git stash show -p; git commit -m stash; grep 'git stash' f", false],
])("whether %j changes the stash: %j", ([script, changes]) => {
  expect(of(script, changesStash).includes(true)).toBe(changes);
});

test("any text has commands whose folders are absolute", async () => {
  const piece = fc.constantFrom(..."cd a;sh -c; ;(;);$(;`;';\";<<E;\n;&&;>;{;};if;\\;file://;%".split(";"), ";");
  const holds = (pieces) => commandsIn(pieces.join(""), "/w").every(({ folder }) => folder.startsWith("/"));
  await fc.assert(fc.property(fc.array(piece, { maxLength: 25, size: "max" }), holds), { ...SEEDED, numRuns: 2000 });
});
