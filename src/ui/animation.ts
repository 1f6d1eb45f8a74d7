import type { Supervisor } from "../supervisor/supervisor.ts";
import { FRAME_MS } from "./row.ts";

/** Calls `redraw` each frame while any run is active, and once when the last one ends. Returns its own end. */
export function animate(supervisor: Supervisor, redraw: () => void): () => void {
  let frames: NodeJS.Timeout | undefined;
  const sync = () => {
    if (supervisor.isBusy) frames ??= setInterval(redraw, FRAME_MS);
    else {
      clearInterval(frames);
      frames = undefined;
      redraw();
    }
  };
  const unsubscribe = supervisor.subscribe(sync);
  sync();
  return () => {
    unsubscribe();
    clearInterval(frames);
  };
}
