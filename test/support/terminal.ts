// Real Pi in a real terminal.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { PI } from "./pi.ts";
import { until } from "./sandbox.ts";

export async function openTerminal(box, { columns = 120, rows = 40, args = [], cwd = box.cwd } = {}) {
  const config = box.write(
    join(box.root, "tmux.conf"),
    "set -g status off\nset -g extended-keys on\nset -s escape-time 0\n",
  );
  const env = { ...box.env, COLORTERM: "truecolor" };
  const tmux = (...words) =>
    execFileSync("tmux", ["-u", "-S", join(box.root, "tmux"), "-f", config, ...words], { env, encoding: "utf8" });
  tmux("new-session", "-d", "-x", String(columns), "-y", String(rows), "-c", cwd, process.execPath, PI, ...args);

  const terminal = {
    screen: (...flags) => tmux("capture-pane", "-p", ...flags),
    press: (...keys) => tmux("send-keys", ...keys),
    async enter(text) {
      tmux("send-keys", "-l", text);
      await terminal.shows(text.slice(0, 20));
      terminal.press("Enter");
    },
    /** Resolves with the screen once it shows all of `patterns`. */
    async shows(...patterns) {
      const has = (screen) =>
        patterns.every((pattern) => (typeof pattern === "string" ? screen.includes(pattern) : pattern.test(screen)));
      try {
        return await until(() => [terminal.screen()].find(has));
      } catch (cause) {
        throw new Error(`The screen never showed ${patterns.join(", ")}:\n${terminal.screen()}`, { cause });
      }
    },
  };
  await terminal.shows("main •");
  return terminal;
}
