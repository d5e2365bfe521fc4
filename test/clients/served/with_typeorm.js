// "create" makes the table and prints the IDs of new rows. "changes" prints what synchronize would run.

const { DataSource, EntitySchema } = require("typeorm");

const Order = new EntitySchema({
  name: "Order",
  tableName: "orders",
  columns: { id: { type: "int", primary: true, generated: true }, item: { type: "text" } },
});

async function main(action) {
  const source = await new DataSource({ type: "postgres", entities: [Order] }).initialize();
  if (action === "create") {
    await source.synchronize();
    const orders = await source.getRepository(Order).save(["tea", "rice", "salt"].map((item) => ({ item })));
    console.log(orders.map((order) => order.id).join(" "));
  } else {
    const { upQueries } = await source.driver.createSchemaBuilder().log();
    console.log(upQueries.map(({ query }) => query).join("\n"));
  }
  await source.destroy();
}

main(process.argv[2]);
