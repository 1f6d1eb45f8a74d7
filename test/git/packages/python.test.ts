import { execFileSync } from "node:child_process";
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, vi } from "vitest";
import { bash, call } from "../../support/model.ts";
import { filesOf, test } from "../fixture.ts";

const PATH_FILE = (source) => ({ "_pkg.pth": `${join(source, "..")}\n` });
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
  box.env.PYTHONDONTWRITEBYTECODE = "1";
  return join(box.cwd, folder);
}

describe("a worktree's Python environment", () => {
  test.for([
    ["a path file", "src/pkg", PATH_FILE],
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
