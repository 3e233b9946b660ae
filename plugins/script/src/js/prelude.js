// Sets up a script's globals, and returns the functions that the Rust side calls.
(write, variables, ours) => {
  // A decimal that no number holds. It can be passed on or printed, but not computed with.
  class LongDecimal {
    constructor(digits) {
      this.digits = digits;
    }
    toString() {
      return this.digits;
    }
    toJSON() {
      return this.digits;
    }
    valueOf() {
      throw new RangeError(`${this.digits} has too many digits for a number; String() gives them all`);
    }
  }

  const json = (value) =>
    JSON.stringify(value, (_, part) => {
      if (part instanceof Map || part instanceof Set) return [...part];
      return typeof part === "bigint" ? String(part) : part;
    });

  const show = (value) => {
    const isText = typeof value !== "object" || value instanceof Error || value instanceof LongDecimal;
    try {
      return isText ? String(value) : json(value);
    } catch {
      return Object.prototype.toString.call(value);
    }
  };

  // An object whose unknown keys are errors, where they would otherwise be `undefined`.
  const guard = (complaint) =>
    new Proxy(
      {},
      {
        get(target, key, receiver) {
          if (typeof key === "symbol" || key in target || key === "toJSON" || key === "then") {
            return Reflect.get(target, key, receiver);
          }
          throw new ReferenceError(complaint(key));
        },
      },
    );

  const logger = (isWarning) => (...values) => write(isWarning, values.map(show).join(" ").toWellFormed());
  const [info, warn] = [logger(false), logger(true)];
  const unknown = guard((name) => `there is no parameter \`${name}\``);
  const parameters = Object.freeze(Object.setPrototypeOf(variables, unknown));
  Object.assign(globalThis, { parameters, console: { log: info, info, debug: info, warn, error: warn } });
  const given = new Set(Object.getOwnPropertyNames(globalThis));
  const unhandled = new Map();

  return {
    guard,
    noteRejection: (promise, reason, isHandled) => (isHandled ? unhandled.delete(promise) : unhandled.set(promise, reason)),
    throwUnhandled() {
      const reasons = [...unhandled.values()];
      unhandled.clear();
      if (reasons.length > 0) throw reasons[0];
    },
    parameters: () => parameters,
    givenNames: () => given,
    long: (digits) => new LongDecimal(digits),
    status: (value) => (value === undefined || value === null ? null : show(value).toWellFormed()),
    isPlain: (value) => Object.prototype.toString.call(value) === "[object Object]",

    // Whether a value is a date, and its text.
    spell(value) {
      if (value instanceof Date) return [true, value.toISOString()];
      if (value instanceof Uint8Array) return [false, `\\x${value.toHex()}`];
      if (value instanceof LongDecimal || typeof value === "bigint") return [false, String(value)];
      throw "a column holds no object, array or function; JSON.stringify() makes text of one";
    },

    // What was thrown, after the script's own file and line.
    describe(thrown) {
      const frames = thrown instanceof Error ? String(thrown.stack).split("\n") : [];
      const places = frames.map((frame) => /^\s*at (?:[^(]* \()?(.+:\d+):\d+\)?$/.exec(frame)?.[1]);
      const place = places.find((place) => place && !place.startsWith(ours));
      return (place ? `${place}: ${show(thrown)}` : show(thrown)).toWellFormed();
    },
  };
};
