// The control tool's actions on a worktree. Their `id` is a run's, or the branch of a worktree.

import { isCheckout } from "../files.ts";
import { askGates } from "../gates.ts";
import { type Worktree, worktreeAt } from "../git/worktree.ts";
import { readBoundary } from "../guest/boundary.ts";
import { ancestorsOf } from "../paths.ts";
import { checkMayWrite } from "../plan/powers.ts";
import type { SubagentSession } from "../session/session.ts";
import { reportDisposal, reportUndoing } from "../session/worktree-report.ts";
import { shellWord } from "../shell.ts";
import { clip, oneLine, plain } from "../text.ts";
import { refusalToEdit } from "./folder-gate.ts";
import { type Invocation, textResult } from "./invocation.ts";
import type { ControlInput } from "./schemas.ts";

type Input = ControlInput & { id: string };

export async function applyOrDiscard(session: SubagentSession, input: Input, invocation: Invocation) {
  const { id, paths, commit, force } = input;
  const action = input.action === "apply" ? "apply" : "discard";
  const cwd = await checkMayChange(session, input);
  const worktree = await findWorktree(session, input, cwd);
  checkNotOffLimits(worktree);
  const worktrees = await session.supervisor.worktrees();
  const task = session.supervisor.snapshot(id)?.call.prompt;
  const message = input.message ?? (task && oneLine(task, 72));
  if (commit)
    await checkMayRun(session, `git commit -m ${shellWord(message ?? worktree.branch)}`, "Nothing was applied");

  const options = { paths, commit, force, message, cwd, ...askingFor(session, invocation) };
  const disposal = await (action === "apply" ? worktrees.apply(worktree, options) : worktrees.discard(worktree));
  const data = { branch: worktree.branch, ...disposal };
  return resultOf(reportDisposal(action, worktree, disposal, cwd), data, disposal.notRemoved !== undefined);
}

export async function undo(session: SubagentSession, input: Input, invocation: Invocation) {
  const { supervisor } = session;
  const { id } = input;
  const cwd = await checkMayChange(session, input);
  const worktrees = await supervisor.worktrees();
  const branch = supervisor.snapshot(id)?.worktree?.branch ?? id;
  const plan = (await worktrees.findLanding(branch, ancestorsOf(cwd).find(isCheckout)))?.plan;
  if (!plan) {
    const advice = `send the id of the run or the branch that was applied, within 14 days`;
    throw new Error(`There is no apply of "${clip(id, 100)}" to undo; ${advice}.`);
  }
  const target = { branch, root: plan.root };
  checkNotOffLimits(target);
  if (plan.head) await checkMayRun(session, `git reset --keep ${plan.head.from}`, "Nothing was undone");
  const undoing = await worktrees.undo(target, askingFor(session, invocation));
  const worktree = undoing.worktree && { path: undoing.worktree.path, branch };
  return resultOf(reportUndoing(target, undoing, cwd), { branch, ...undoing, worktree });
}

/** The child's work alone, as a patch. */
export async function diff(session: SubagentSession, input: Input): Promise<string> {
  const cwd = workFolderOf(await session.readParent());
  const worktree = await findWorktree(session, input, cwd);
  await checkMayRun(session, `git diff ${worktree.branch}`, "The diff is not shown");
  return (await session.supervisor.worktrees()).diff(worktree, { paths: input.paths, cwd });
}

/** Returns the folder in which the caller works. */
async function checkMayChange(session: SubagentSession, { action, id }: Input): Promise<string> {
  const parent = await session.readParent();
  checkMayWrite(parent, `The action ${action}`);
  if (session.supervisor.run(id)) throw new Error(`Run ${id} is not over; wait for its result, or stop it.`);
  return workFolderOf(parent);
}

async function findWorktree({ supervisor }: SubagentSession, { action, id }: Input, cwd: string): Promise<Worktree> {
  const run = supervisor.snapshot(id);
  const listed = await (await supervisor.worktrees()).list(cwd);
  const path = run?.worktree?.path;
  // A run with a cwd may have worked in another repository.
  const worktree = listed.find((each) => each.path === path || each.branch === id) ?? (path && worktreeAt(path));
  if (worktree) return worktree;
  const others = listed.length > 0 ? `send one of these as "id": ${listed.map(({ branch }) => branch).join(", ")}` : "";
  const fault = run ? `Run ${id} has no worktree any more` : `No run or worktree has the id "${clip(id, 100)}"`;
  throw new Error(`${fault}; ${others || `there is nothing to ${action}`}.`);
}

function checkNotOffLimits({ branch, root }: Pick<Worktree, "branch" | "root">): void {
  if (readBoundary()?.checkouts.includes(root)) {
    throw new Error(`${branch} belongs to a checkout that you must leave alone; tell your caller instead.`);
  }
}

/** Gates have rules for git's commands, such as no commits on main, and none for this tool. */
async function checkMayRun({ piSession }: SubagentSession, command: string, outcome: string): Promise<void> {
  const refusal = await askGates(piSession, "bash", { command });
  if (refusal) throw new Error(`${outcome}, because you may not run \`${command}\`: ${refusal}`);
}

/** A rule on an absolute path does not cover its counterpart in a worktree, so the main agent's gates see each file. */
function askingFor({ piSession }: SubagentSession, invocation: Invocation) {
  return { signal: invocation.signal, checkFile: (file: string) => refusalToEdit(file, piSession, invocation) };
}

function resultOf(text: string, data: object, isError = false) {
  const [brief, ...more] = plain(text).split("\n");
  const details = { runs: [], brief, more };
  return { ...textResult(text, details, isError), structuredContent: JSON.parse(JSON.stringify(data)) };
}

const workFolderOf = ({ cwd, workFolder }: { cwd: string; workFolder?: string }) => workFolder ?? cwd;
