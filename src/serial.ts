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
