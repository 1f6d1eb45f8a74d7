import * as fc from "fast-check";
import { expect, test } from "vitest";
import { commandsIn } from "../../src/guest/commands.ts";
import { changedPlaces } from "../../src/guest/file-effects.ts";
import { overwrittenBranches, readGitCommand, refusalOf } from "../../src/guest/git-effects.ts";
import { SEEDED } from "../support/test.ts";

const of = (script, effect) => commandsIn(script, "/w").flatMap((command) => effect(command) ?? []);
const ofGit = (script, effect) => of(script, readGitCommand).flatMap((command) => effect(command) ?? []);

test.for([
  ["(cd web && git status) && (cd api && CI=1 timeout 60 git -C deep log)", ["/w/web", "/w/api/deep"]],
  ["bash -c 'cd web; git -c a=b status'", ["/w/web"]],
  ["grep 'git stash' .; cat > README <<END\ngit stash\nEND", []],
])("%j runs git in %j", ([script, folders]) => {
  expect(ofGit(script, ({ folder }) => folder)).toEqual(folders);
});

test.for([
  ["cp -r a b 2>&1; mv c d >log", ["b", "log", "d", "c", "d"]],
  ["sed -i 's|a|b|;s/c/d/' f; { echo x; } >> g", ["s|a|b|;s/c/d/", "f", "g"]],
  ["sed -n 1p f; grep -i touch f; diff fix.patch f < g", []],
])("%j changes %j", ([script, words]) => {
  expect(of(script, changedPlaces).map(({ word }) => word)).toEqual(words);
});

test.for([
  "git stash",
  "true && git --no-pager -C . stash pop",
  "git config user.email a@example.com",
  "git config --global --type bool core.x true",
  "git config --unset core.hooksPath",
  "git config set a.b c",
  "git remote add up ../up",
  "git remote set-url origin ../up",
  "git submodule deinit -f lib",
  "git tag v1",
  "git tag -d v1",
  "git tag -a v1 -m One",
])("%j changes what is shared", (script) => {
  expect(ofGit(script, refusalOf)).toHaveLength(1);
});

test.for([
  "git stash list; git stash show -p; git commit -m stash",
  "git config user.email; git config --get-regexp a b; git config -l; git config get a.b; git config --type bool a.b",
  "git config -f .gitmodules a.b c; git -c user.name=Me commit",
  "git remote; git remote -v; git remote get-url origin; git remote show origin",
  "git tag; git tag -l 'v*'; git tag --contains HEAD; git tag --sort -v:refname; git tag -n5 v1",
])("%j changes nothing that is shared", (script) => {
  expect(ofGit(script, refusalOf)).toEqual([]);
});

test.for([
  ["git branch -D a b; git branch --delete c", ["a", "b", "c"]],
  [
    "git branch -f a HEAD; git checkout -qB b main; git switch -C c; git update-ref refs/heads/d HEAD",
    ["a", "b", "c", "d"],
  ],
  ["git branch; git branch -avv; git branch new main; git checkout -b other; git branch --merged main", []],
])("%j overwrites the branches %j", ([script, names]) => {
  expect(ofGit(script, overwrittenBranches)).toEqual(names);
});

test("any text has commands whose folders are absolute", async () => {
  const piece = fc.constantFrom(..."cd a;sh -c; ;(;);$(;`;';\";<<E;\n;&&;>;{;};if;\\;file://;%".split(";"), ";");
  const holds = (pieces) => commandsIn(pieces.join(""), "/w").every(({ folder }) => folder.startsWith("/"));
  await fc.assert(fc.property(fc.array(piece, { maxLength: 25, size: "max" }), holds), { ...SEEDED, numRuns: 2000 });
});
