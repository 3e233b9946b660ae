// The positions of the columns that `row` can look at: all of them, unless its text shows fewer.
(row, names) => {
  const all = names.map((_, position) => position);
  const text = Function.prototype.toString.call(row);
  const only = (used) =>
    used.every((name) => names.includes(name)) ? all.filter((at) => used.includes(names[at])) : all;
  if (/\b(arguments|eval)\b|\\u/.test(text)) return all;

  const [head, name, picked] =
    /^(?:function\s*\w*\s*)?\(\s*(?:(\w+)|\{([\w\s,]*)\})\s*\)/.exec(text) ?? /^(\w+)\s*=>/.exec(text) ?? [];
  if (!head || text.includes("[native code]")) return all;
  if (!name) return only(picked.match(/\w+/g) ?? []);

  // Any use of the parameter that is not `input.COLUMN` hands the whole row on.
  const uses = text.slice(head.length).matchAll(new RegExp(`\\b${name}\\b(?:\\.([\\p{ID_Continue}$]+))?`, "gu"));
  return only(Array.from(uses, (use) => use[1]));
};
