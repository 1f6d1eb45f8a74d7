import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { tell } from "../session/agent-registry.ts";
import { sendMessage } from "../session/follow-up.ts";
import type { SubagentSession } from "../session/session.ts";
import { Browser } from "../ui/browser.ts";
import { listsAsText } from "../ui/lists.ts";
import type { Widget } from "../ui/widget.ts";

/** The `/subagents` command. */
export async function showSubagents(session: SubagentSession, widget: Widget | undefined, ctx: ExtensionContext) {
  const { supervisor, registry } = session;
  const agents = registry.read(ctx);
  if (ctx.mode !== "tui") return tell(ctx, listsAsText(supervisor, agents), "info");
  const send = (id: string, text: string) => sendMessage(session, id, text, { origin: "user" });
  widget?.setHidden(true);
  await ctx.ui.custom<void>((tui, theme, keys, done) => {
    session.onClose.push(done);
    return new Browser({ tui, theme, keys, supervisor, agents, send, done });
  });
  widget?.setHidden(false);
}
