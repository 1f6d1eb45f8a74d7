// The `/subagents` command.
import type { ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import { findAgent, nameKey } from "../agents/catalog.ts";
import { messageOf } from "../errors.ts";
import type { Worktree } from "../git/worktree.ts";
import type { Worktrees } from "../git/worktrees.ts";
import { ignoreError } from "../log.ts";
import type { Run } from "../run/run.ts";
import { tell } from "../session/agent-registry.ts";
import { sendMessage } from "../session/follow-up.ts";
import type { SubagentSession } from "../session/session.ts";
import { reportDisposal } from "../session/worktree-report.ts";
import { plain } from "../text.ts";
import { Browser } from "../ui/browser.ts";
import { conversations, listsAsText } from "../ui/lists.ts";
import type { Widget } from "../ui/widget.ts";
import type { WorktreeActions } from "../ui/worktree-panel.ts";

/** `/subagents <agent> <task>`. */
export async function startAgent(session: SubagentSession, args: string, ctx: ExtensionCommandContext) {
  const { catalog } = session.registry.read(ctx);
  // A name may have spaces in it.
  const fitting = catalog.entries.filter(({ name }) =>
    `${nameKey(args).replace(/\s/g, " ")} `.startsWith(`${nameKey(name)} `),
  );
  const words = args.match(/\S+\s*/g) ?? [];
  const length = Math.max(1, ...fitting.map(({ name }) => name.split(" ").length));
  const [given, task] = [words.slice(0, length).join("").trim(), words.slice(length).join("")];
  try {
    const { name } = findAgent(catalog, given, "user");
    if (!task) throw new Error(`Say what ${name} should do: /subagents ${name} <task>`);
    const run = await startForUser(session, name, task);
    if (ctx.hasUI) return;
    // In print and JSON mode, Pi ends when this command does.
    await run.done;
    await ctx.waitForIdle();
  } catch (error) {
    tell(ctx, plain(messageOf(error)), "warning");
  }
}

/** `/subagents` alone. */
export async function showSubagents(
  session: SubagentSession,
  widget: Widget | undefined,
  ctx: ExtensionCommandContext,
) {
  const { supervisor, registry } = session;
  const agents = registry.read(ctx);
  const worktrees = worktreeActions(await supervisor.worktrees(), ctx.cwd);
  if (ctx.mode !== "tui") {
    const entries = await worktrees.list().catch(ignoreError("listing worktrees"));
    return tell(ctx, listsAsText(conversations(supervisor), entries ?? [], agents), "info");
  }
  const actions = {
    send: (id: string, text: string) => sendMessage(session, id, text, { origin: "user" }),
    start: async (agent: string, task: string) => (await startForUser(session, agent, task)).snapshot.id,
    backgroundMover: (id: string) => session.backgroundMover(id),
  };
  widget?.setHidden(true);
  await ctx.ui.custom<void>((tui, theme, keys, done) => {
    session.onClose.push(done);
    return new Browser({ tui, theme, keys, supervisor, agents, worktrees, ...actions, done });
  });
  widget?.setHidden(false);
}

async function startForUser(session: SubagentSession, agent: string, prompt: string): Promise<Run> {
  return (await session.start({ calls: [{ agent, prompt }], background: true }, { origin: "user" }))[0] as Run;
}

function worktreeActions(worktrees: Worktrees, cwd: string): WorktreeActions {
  const describe = async (worktree: Worktree) => ({
    worktree,
    inUse: worktrees.holds.isHeld(worktree),
    shortStat: await worktrees.shortStat(worktree),
  });
  return {
    list: async () => Promise.all((await worktrees.list(cwd)).map(describe)),
    diff: (worktree) => worktrees.diff(worktree),
    async dispose(action, worktree) {
      if (action === "discard") return reportDisposal(action, worktree, await worktrees.discard(worktree), cwd);
      return reportDisposal("apply", worktree, await worktrees.apply(worktree, { force: action === "force" }), cwd);
    },
  };
}
