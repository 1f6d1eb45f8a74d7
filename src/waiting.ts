/** Returns a function that runs each task after the one before it has settled, whichever way. */
export function oneAtATime(): <T>(task: () => T | Promise<T>) => Promise<T> {
  let last: Promise<unknown> = Promise.resolve();
  return (task) => {
    const result = last.then(task);
    // The caller hears of a failure through `result`.
    last = Promise.allSettled([result]);
    return result;
  };
}

/** Calls `listener` when `signal` aborts, or at once if it has. Returns the function that stops listening. */
export function onAbort(signal: AbortSignal | undefined, listener: () => void): () => void {
  if (signal?.aborted) listener();
  signal?.addEventListener("abort", listener);
  return () => signal?.removeEventListener("abort", listener);
}

/** Waits for `event`, but for no longer than `ms`, and not after `signal` has aborted. */
export async function waitAtMost(event: Promise<unknown>, ms: number, signal?: AbortSignal): Promise<void> {
  const over = Promise.withResolvers<void>();
  const timer = setTimeout(over.resolve, ms);
  await Promise.race([event, over.promise]).finally(onAbort(signal, over.resolve));
  clearTimeout(timer);
}

const SLICE_MS = 5;

/** Runs a synchronous step for each item, and lets the event loop turn whenever they have taken a while. */
export async function forEachInSlices<T>(items: Iterable<T>, step: (item: T) => void): Promise<void> {
  let sliceStart = performance.now();
  for (const item of items) {
    step(item);
    if (performance.now() - sliceStart < SLICE_MS) continue;
    await new Promise((resolve) => setImmediate(resolve));
    sliceStart = performance.now();
  }
}

/** Like `Promise.all`, but a failure is thrown only when none of the others is running any more. */
export async function allSettled<T extends unknown[]>(work: [...T]): Promise<{ [K in keyof T]: Awaited<T[K]> }> {
  await Promise.allSettled(work);
  return Promise.all(work);
}

/** Rejects when `signal` aborts. The work itself goes on. */
export function unlessAborted<T>(work: Promise<T>, signal?: AbortSignal): Promise<T> {
  const aborted = Promise.withResolvers<never>();
  return Promise.race([work, aborted.promise]).finally(onAbort(signal, () => aborted.reject(signal?.reason)));
}
