type Method = (...args: never[]) => unknown;

/** Replaces a method of `owner` until the returned function is called. Wrappers may be removed in any order. */
export function wrapMethod<Name extends string, Owner extends Record<Name, Method>>(
  owner: Owner,
  name: Name,
  wrapper: (this: Owner, original: Owner[Name], ...args: Parameters<Owner[Name]>) => ReturnType<Owner[Name]>,
): () => void {
  const original = owner[name];
  let isOn = true;
  const wrapped = function (this: Owner, ...args: Parameters<Owner[Name]>) {
    return isOn ? wrapper.call(this, original.bind(this) as Owner[Name], ...args) : original.apply(this, args);
  } as Owner[Name];
  owner[name] = wrapped;
  return () => {
    isOn = false;
    if (owner[name] === wrapped) owner[name] = original;
  };
}
