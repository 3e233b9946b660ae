/** @type {import("./restage-sdk/restage.js").Transform<{ column: string, into: string }>} */
const stage = {
  name: "slug",
  description: "Adds a form of some text that fits in a URL.",
  settings: {
    column: { type: "string", description: "The column that holds the text." },
    into: { type: "string", description: "The column to add.", default: "address" },
  },
  parallel: true,
  reads: ({ column }) => [column],
  writes: ({ into }) => ({ [into]: "varchar(20)" }),
  row(row, { column, into }) {
    const words = row[column]?.toLowerCase().match(/[a-z0-9]+/g);
    return { [into]: words?.join("-") };
  },
};

export const stages = [stage];
