import type { Supervisor } from "./supervisor.ts";

const THROTTLE_MS = 400;

/** Calls `listener` a little after runs change, and never without: a parent reads output as a sign of life. */
export function onActivity(supervisor: Supervisor, listener: () => void): () => void {
  let timer: NodeJS.Timeout | undefined;
  const unsubscribe = supervisor.subscribe(() => {
    timer ??= setTimeout(() => {
      timer = undefined;
      listener();
    }, THROTTLE_MS);
  });
  return () => {
    unsubscribe();
    clearTimeout(timer);
  };
}

/** Calls `listener` every `ms` while any run is active, and once when the last one ends. Returns its own end. */
export function whileBusy(supervisor: Supervisor, ms: number, listener: () => void): () => void {
  let timer: NodeJS.Timeout | undefined;
  const sync = () => {
    if (supervisor.isBusy) timer ??= setInterval(listener, ms);
    else {
      clearInterval(timer);
      timer = undefined;
      listener();
    }
  };
  const unsubscribe = supervisor.subscribe(sync);
  sync();
  return () => {
    unsubscribe();
    clearInterval(timer);
  };
}
