// Prints the IDs of new rows.

const { drizzle } = require("drizzle-orm/node-postgres");
const { orders } = require("./drizzle_schema");

async function main() {
  const database = drizzle({ connection: {} });
  const rows = await database.insert(orders).values(["tea", "rice", "salt"].map((item) => ({ item }))).returning();
  console.log(rows.map((row) => row.id).join(" "));
  await database.$client.end();
}

main();
