import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Worktrees } from "../git/worktrees.ts";
import { ignoreError } from "../log.ts";
import { tell } from "../session/agent-registry.ts";
import { sendMessage } from "../session/follow-up.ts";
import type { SubagentSession } from "../session/session.ts";
import { reportDisposal } from "../session/worktree-report.ts";
import { Browser } from "../ui/browser.ts";
import { listsAsText } from "../ui/lists.ts";
import type { Widget } from "../ui/widget.ts";
import type { WorktreeActions } from "../ui/worktree-panel.ts";

/** The `/subagents` command. */
export async function showSubagents(session: SubagentSession, widget: Widget | undefined, ctx: ExtensionContext) {
  const { supervisor, registry } = session;
  const agents = registry.read(ctx);
  const worktrees = worktreeActions(await supervisor.worktrees(), ctx.cwd);
  if (ctx.mode !== "tui") {
    const entries = await worktrees.list().catch(ignoreError("listing worktrees"));
    return tell(ctx, listsAsText(supervisor, agents, entries ?? []), "info");
  }
  const send = (id: string, text: string) => sendMessage(session, id, text, { origin: "user" });
  widget?.setHidden(true);
  await ctx.ui.custom<void>((tui, theme, keys, done) => {
    session.onClose.push(done);
    return new Browser({ tui, theme, keys, supervisor, agents, worktrees, send, done });
  });
  widget?.setHidden(false);
}

function worktreeActions(worktrees: Worktrees, cwd: string): WorktreeActions {
  return {
    list: async () =>
      Promise.all(
        (await worktrees.list(cwd)).map(async (worktree) => ({
          worktree,
          inUse: worktrees.holds.isHeld(worktree),
          shortStat: await worktrees.shortStat(worktree),
        })),
      ),
    diff: (worktree) => worktrees.diff(worktree),
    dispose: async (action, worktree) => reportDisposal(action, worktree.branch, await worktrees[action](worktree)),
  };
}
