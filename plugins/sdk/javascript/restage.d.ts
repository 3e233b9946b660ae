/**
 * Values by column. A `bigint` column gives a BigInt, the other integers and floats a number,
 * `varbinary` a Uint8Array, and decimals, dates and times their text. NULL is `null`.
 */
export type Row = Record<string, any>;

/**
 * A stage type that reads some columns of each row and writes others. The rest pass by.
 * `stages` in `plugin.js` lists them.
 */
export interface Transform<Settings> {
  /** What users write after `type =`. */
  name: string;
  description: string;
  /** The JSON Schema of each setting. One without a `default` is required. */
  settings: Record<keyof Settings, { type: string; description: string; default?: unknown }>;
  /** It keeps nothing from one row to the next, so each worker may have its own. */
  parallel?: boolean;
  /** What it asks the project to grant, such as `{ http: ["api.example.com"] }`. */
  needs?: Record<string, string[]>;
  /** The names of the columns that `row` is given. */
  reads(settings: Settings): string[];
  /** The SQL type of each column that `row` returns, in place of the input's or after them. */
  writes(settings: Settings): Record<string, string>;
  /** The written columns, or nothing to leave the row out. An exception makes it a bad row. */
  row(row: Row, settings: Settings): Row | null | undefined;
}
