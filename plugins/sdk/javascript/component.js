// Joins the stages that `plugin.js` lists to the contract in `wit/`.
import { parse, texts, typeNamed } from "restage:plugin/cells@0.1.0";
import { Batch, emit, reject } from "restage:plugin/rows@0.1.0";
import { stages } from "../plugin.js";

const dispose = Symbol.dispose ?? Symbol.for("dispose");
const PARSERS = {
  boolean: (text) => text === "true",
  tinyint: Number,
  smallint: Number,
  integer: Number,
  bigint: BigInt,
  real: Number,
  double: Number,
  varbinary: (text) => Uint8Array.from(text.slice(2).match(/../g) ?? [], (pair) => parseInt(pair, 16)),
};

function toText(value) {
  if (value === null || value === undefined) return null;
  if (value instanceof Date) return value.toISOString();
  if (value instanceof Uint8Array) return `\\x${Array.from(value, (byte) => byte.toString(16).padStart(2, "0")).join("")}`;
  if (typeof value === "object") throw new TypeError("a column holds no object or array");
  if (!String(value).isWellFormed()) throw new TypeError("its text holds half of a character");
  return String(value);
}

// As everywhere in Restage: the same spelling, or else the only one that differs in case.
function find(fields, name) {
  const alike = fields.filter((field) => field.name.toLowerCase() === name.toLowerCase());
  return fields.indexOf(alike.length === 1 ? alike[0] : alike.find((field) => field.name === name));
}

function copy(name, { fields, open }) {
  const passes = fields.map((_, column) => [{ input: 0, column }]);
  return { name, schema: { fields: [...fields], key: new Uint32Array(), open }, passes };
}

// One planned transform.
class Running {
  constructor(kind, settings, given) {
    Object.assign(this, { kind, settings, output: copy("", given) });
    this.reads = kind.reads(settings).flatMap((name) => {
      const at = find(given.fields, name);
      if (at >= 0) return [{ name, at, parser: PARSERS[given.fields[at].ty.tag] ?? String }];
      if (given.open) return [];
      const known = given.fields.map((field) => `\`${field.name}\``).join(", ");
      throw new Error(`the input has no column \`${name}\`; there are ${known}`);
    });
    this.writes = Object.entries(kind.writes(settings)).map(([name, ty]) => this.addOutput(name, typeNamed(ty)));
  }

  addOutput(name, ty) {
    const { schema, passes } = this.output;
    const found = find(schema.fields, name);
    const at = found < 0 ? passes.length : found;
    schema.fields[at] = { name: schema.fields[at]?.name ?? name, ty, nullable: true };
    passes[at] = [];
    return { name, at, ty };
  }

  // The text of each written column, or nothing.
  row(cells) {
    const given = this.reads.map(({ name, parser }, at) => [name, cells[at] === undefined ? null : parser(cells[at])]);
    const returned = this.kind.row(Object.fromEntries(given), this.settings);
    if (returned === null || returned === undefined) return undefined;
    if (String(returned) !== "[object Object]") throw new TypeError("a row is a plain object");
    const stray = Object.keys(returned).find((key) => !this.writes.some(({ name }) => name === key));
    if (stray) throw new Error(`\`${stray}\` is not among the columns that it writes`);
    return this.writes.map(({ name }) => toText(returned[name]));
  }

  push(batch) {
    const columns = this.reads.map(({ at }) => texts(batch, at));
    const all = Array.from({ length: batch.rows() }, (_, row) => row);
    const bad = new Map();
    const results = all.map((row) => {
      try {
        return this.row(columns.map((column) => column[row] ?? undefined));
      } catch (error) {
        bad.set(row, String(error));
        return undefined;
      }
    });
    const pieces = this.output.passes.map((_, at) => ({ tag: "keep", val: [0, at] }));
    this.writes.forEach(({ name, at, ty }, position) => {
      const [column, misfits] = parse(ty, results.map((result) => result?.[position] ?? undefined));
      pieces[at] = { tag: "fresh", val: [ty, column] };
      for (const [row, why] of misfits) bad.set(row, bad.get(row) ?? `column \`${name}\`: ${why}`);
    });
    const rejected = all.filter((row) => bad.has(row));
    reject(batch.select(Uint32Array.from(rejected)), rejected.map((row) => bad.get(row)));
    const whole = Batch.build(all.length, [batch], pieces);
    emit(0, whole.select(Uint32Array.from(all.filter((row) => results[row] && !bad.has(row)))));
    whole[dispose]();
  }
}

function offer({ name, description, settings, needs = {} }) {
  const required = Object.keys(settings).filter((key) => !("default" in settings[key]));
  return {
    name,
    settingsSchema: JSON.stringify({ type: "object", description, properties: settings, required }),
    variables: [],
    needs: Object.entries(needs).flatMap(([grant, all]) => all.map((one) => [grant, one])),
  };
}

let running;

export const catalog = { stages: () => stages.map(offer), activities: () => [] };

// The contract needs it, but with no activity types on offer it is never called.
export const activity = { check() {}, run() {} };

export const stage = {
  plan({ typeName, settings, inputs }) {
    const kind = stages.find(({ name }) => name === typeName);
    const defaults = Object.entries(kind.settings).map(([key, setting]) => [key, setting.default]);
    try {
      if (inputs.length !== 1) throw new Error(`a ${typeName} stage takes one input`);
      running = new Running(kind, { ...Object.fromEntries(defaults), ...JSON.parse(settings) }, inputs[0].schema);
    } catch (error) {
      throw [{ setting: "", message: String(error.payload ?? error.message ?? error) }];
    }
    return {
      inputs: [{ reads: Uint32Array.from(running.reads, ({ at }) => at), rank: 0, streams: true }],
      outputs: [running.output],
      rejects: copy("rejects", inputs[0].schema),
      reading: "never",
      parallel: kind.parallel === true,
      writes: false,
    };
  },
  push(_, batch) {
    running.push(batch);
    batch[dispose]();
  },
  start: () => new Uint8Array(),
  announce: () => [running.output.schema],
  open() {},
  end() {},
  split() {},
  read() {},
};
