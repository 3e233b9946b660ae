// Whether a loaded script has nowhere to keep anything from one row to the next. Any doubt is a no,
// which costs only speed. `given` holds the global names that are not the script's own.
(source, given) => {
  const evaluate = (code) => (0, eval)(`"use strict"; ${code}`);
  const succeeds = (code) => {
    try {
      evaluate(code);
      return true;
    } catch {
      return false;
    }
  };

  // Data that cannot change. A regular expression with `g` or `y` remembers where it last matched.
  const isFixed = (value) => {
    if (Object(value) !== value) return true;
    if (value instanceof RegExp) return !value.global && !value.sticky;
    const isData = Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype;
    const slots = Object.values(Object.getOwnPropertyDescriptors(value));
    return isData && Object.isFrozen(value) && slots.every((slot) => "value" in slot && isFixed(slot.value));
  };

  // A function that is written at the top level has no private variables around it. It is there if
  // the text before it leaves nothing open, and so compiles alone.
  const isOpen = (name, value) => {
    const text = Function.prototype.toString.call(value);
    const [before, after, again] = source.split(text);
    if (after === undefined || again !== undefined) return false;
    const declaration = new RegExp(`const\\s+${RegExp.escape(name)}\\s*=\\s*$`);
    if (!declaration.test(before) && !text.startsWith(`function ${name}`)) return false;
    return succeeds(`() => { ${before.replace(declaration, "")}\n}`) && !/^class\b/.test(text);
  };

  const isHarmless = (name) => {
    const value = evaluate(name);
    const isConstant = !succeeds(`${name} = ${name}`);
    if (typeof value !== "function") return isConstant && isFixed(value);
    const isReplaced = new RegExp(`\\b${RegExp.escape(name)}\\s*=(?![=>])`).test(source) && !isConstant;
    return isOpen(name, value) && Object.keys(value).length === 0 && !isReplaced;
  };

  if (/\b(globalThis|eval|Function|prototype)\b/.test(source)) return false;
  const words = new Set(source.match(/[\p{ID_Start}$_][\p{ID_Continue}$]*/gu));
  const isName = (word) => succeeds(`(${word}) => {}`) && succeeds(word);
  const isGiven = (word) => (given.has(word) || word in {}) && Object.is(evaluate(word), globalThis[word]);
  const names = [...words].filter(isName);
  const hasPropertySet = (name) =>
    new RegExp(`(?<![\\w.])${RegExp.escape(name)}(\\.\\w+|\\[[^\\]]*\\])\\s*([-+*|&?]*=(?!=)|\\+\\+|--)`).test(source);
  if (names.some(hasPropertySet) || !names.every((name) => isGiven(name) || isHarmless(name))) return false;

  // Whatever roundabout way is left to keep something in a global now throws.
  names.map(evaluate).filter((value) => !(value instanceof RegExp)).forEach(Object.freeze);
  Object.freeze(globalThis);
  return true;
};
