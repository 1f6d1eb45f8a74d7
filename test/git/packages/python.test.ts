import { execFileSync } from "node:child_process";
import { chmodSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, vi } from "vitest";
import { bash, call } from "../../support/model.ts";
import { filesOf, test } from "../fixture.ts";

const PATH_FILE = (source) => ({ "_pkg.pth": `${join(source, "..")}\n` });
const LINK_TREE = (source) => {
  const tree = join(source, "../../build/__editable__.pkg-1");
  mkdirSync(join(tree, "pkg"), { recursive: true });
  writeFileSync(join(tree, "../.gitignore"), "*");
  symlinkSync(join(source, "__init__.py"), join(tree, "pkg/__init__.py"));
  return { "__editable__.pkg-1.pth": `${tree}\n` };
};
/** An import hook as setuptools writes one. */
const IMPORT_HOOK = (source) => ({
  "__editable__.pkg.pth": "import __editable___pkg_finder\n",
  "__editable___pkg_finder.py": `import sys, importlib.util
MAPPING = {'pkg': '${source}'}
class Finder:
    def find_spec(name, path=None, target=None):
        return importlib.util.spec_from_file_location(name, MAPPING[name] + '/__init__.py') if name in MAPPING else None
sys.meta_path.append(Finder)
`,
});

/** Makes an environment with a library, a script that prints where things come from, and a program that is no script. */
function environment(box, path, files = {}) {
  execFileSync("python3", ["-m", "venv", "--without-pip", path]);
  const [packages] = box.files(join(path, "lib"), /site-packages$/);
  for (const [name, text] of Object.entries({ "library.py": "", ...files })) box.write(join(packages, name), text);
  const tool = `#!${path}/bin/python\nimport sys, library, pkg\nprint(pkg.who, sys.prefix)\n`;
  chmodSync(box.write(join(path, "bin/tool"), tool), 0o755);
  chmodSync(box.write(join(path, "bin/native"), "#!/bin/sh\necho native\n"), 0o755);
  return path;
}

function project(box, folder = "src/pkg", ignored = ".venv/\n") {
  box.repository({ [`${folder}/__init__.py`]: "who = 'user'\n", ".gitignore": `__pycache__/\n${ignored}` });
  return join(box.cwd, folder);
}

describe("a worktree's Python environment", () => {
  test.for([
    ["a path file", "src/pkg", PATH_FILE],
    ["a tree of links", "src/pkg", LINK_TREE],
    ["an import hook", "pkg", IMPORT_HOOK],
    ["an import hook to a folder of another name", "lib", IMPORT_HOOK],
  ])("runs its own code, for an install by %s", async ([, folder, install], { box, worktrees }) => {
    vi.stubEnv("VIRTUAL_ENV", environment(box, join(box.root, "env"), install(project(box, folder, ""))));
    const { output, result, worktree } = await worktrees.work(
      `echo "who = 'child'" > ${folder}/__init__.py; cd /; tool`,
    );
    expect([output, result.summary]).toEqual([
      `child ${worktree.path}/.venv`,
      expect.stringMatching(/1 file changed[^\n]*$/),
    ]);
  });

  test.for([
    [".venv", ".venv/\n"],
    ["venv", ""],
  ])("takes installs itself, over a %s that is not active", async ([name, ignored], { box, worktrees }) => {
    environment(box, join(box.cwd, name), PATH_FILE(project(box, "src/pkg", ignored)));
    const before = filesOf(box.cwd);
    const site = "$(python -c 'import sysconfig; print(sysconfig.get_path(\"purelib\"))')";
    const { output, result, worktree } = await worktrees.work(
      `echo 'print("own")' > ${site}/library.py; ${name}/bin/tool; ${name}/bin/native; echo : > ${name}/bin/native`,
    );
    expect([output, result]).toEqual([`own\nuser ${worktree.path}/${name}\nnative`, undefined]);
    expect(filesOf(box.cwd)).toEqual(before);
  });

  test("has none of the code that its child deleted, also when it lies over another worktree's", async ({
    box,
    worktrees,
  }) => {
    environment(box, join(box.cwd, ".venv"), PATH_FILE(project(box)));
    box.commit({ "src/gone.py": "" });
    const outer = await worktrees.open(box.cwd, { name: "outer" });
    const inner = await worktrees.open(outer.path, { name: "inner" });
    const script = `rm src/gone.py; echo "who = 'inner'" > src/pkg/__init__.py; tool; python -c 'import gone' 2>&1 | tail -1`;
    expect(worktrees.sh(inner, script)).toBe(`inner ${inner.path}/.venv\nModuleNotFoundError: No module named 'gone'`);
  });

  test("has a pip that installs into it, though the user's environment has none", async ({ box, worktrees }) => {
    environment(box, join(box.cwd, ".venv"), PATH_FILE(project(box)));
    chmodSync(box.write("../bin/pip", '#!/bin/sh\necho "$@"\n'), 0o755);
    vi.stubEnv("PATH", `${box.root}/bin:${box.env.PATH}`);
    const { output, worktree } = await worktrees.work("pip install x");
    expect(output).toBe(`--python ${worktree.path}/.venv/bin/python install x`);
  });

  test("is left out, and named, when the user's does not start", async ({ box }) => {
    environment(box, join(box.cwd, ".venv"), PATH_FILE(project(box)));
    rmSync(join(box.cwd, ".venv/bin/python"));
    chmodSync(box.write(".venv/bin/python", "#!/bin/sh\nexit 1\n"), 0o755);
    const { text } = await box
      .start()
      .delegate({ agent: "implementer", prompt: box.model.script(bash("true"), "Done.") });
    expect(text).toMatch(/completed:\nDone.\nNote: Left out of its worktree: .*\.venv \(its Python does not start\)/);
  });

  test("is not one that git tracks", async ({ box, worktrees }) => {
    box.repository();
    chmodSync(box.write(".venv/bin/python", `#!/bin/sh\ntouch ${box.root}/ran\n`), 0o755);
    box.commit({ ".venv/pyvenv.cfg": "" });
    expect((await worktrees.work(`echo "$VIRTUAL_ENV"; ls ${box.root}/ran 2>/dev/null || true`)).output).toBe("");
  });

  test("is named to a child that calls a program of the user's, or writes there", async ({ box }) => {
    const users = environment(box, join(box.root, "my env"), PATH_FILE(project(box)));
    const [library] = box.files(users, /^lib\/.*library.py$/);
    const steps = [bash(`'${users}/bin/python' -m pip install x`), call("write", { path: library, content: "x" })];
    const prompt = box.model.script(...steps, bash(`wc -c < '${library}'; touch made`), "Done.");
    const pi = box.start([], { env: { VIRTUAL_ENV: users } });
    const { path } = (await pi.delegate({ agent: "implementer", prompt })).details.runs[0].worktree;
    expect(box.model.requestsFor(prompt).at(-1).results).toEqual([
      expect.stringContaining(`use ${path}/.venv/bin/python instead`),
      expect.stringContaining("is in the user's Python environment"),
      "0\n",
    ]);
  });
});
