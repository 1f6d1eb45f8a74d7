import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Dialog } from "../child/child.ts";
import type { RunDeps } from "../run/run.ts";
import { plain } from "../text.ts";
import { oneAtATime } from "../waiting.ts";

/** Shows children's dialogs one at a time. Pi would stack them, and a key meant for one could approve the next. */
export function queueDialogs(ctx: ExtensionContext): RunDeps["ask"] {
  const enqueue = oneAtATime();
  return (dialog, label, signal) =>
    enqueue(() => (signal.aborted || !ctx.hasUI ? undefined : show(ctx, dialog, label, signal)));
}

async function show({ ui }: ExtensionContext, dialog: Dialog, label: string, signal: AbortSignal) {
  const title = visible(`[${label}] ${dialog.title}`);
  switch (dialog.method) {
    case "confirm":
      return ui.confirm(title, visible(dialog.message), { signal });
    case "input":
      return ui.input(title, visible(dialog.placeholder), { signal });
    case "editor":
      return ui.editor(title, visible(dialog.prefill));
    case "select": {
      const options = dialog.options.map(visible);
      const chosen = await ui.select(title, options, { signal });
      return chosen === undefined ? undefined : dialog.options[options.indexOf(chosen)];
    }
  }
}

/** Escape sequences are shown, not removed: the user must see all of what they approve. */
function visible(text = ""): string {
  return plain(text.replaceAll("\x1b", "␛"));
}
