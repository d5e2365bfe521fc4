// "create" makes the table and prints the IDs of new rows. "changes" prints what a schema update
// would run, and "default-changes" what it would run without the manual's line.

const { EntitySchema, MikroORM } = require("@mikro-orm/postgresql");

const Order = new EntitySchema({
  name: "Order",
  tableName: "orders",
  properties: { id: { type: "number", primary: true }, item: { type: "text" } },
});

const defaults = {
  entities: [Order],
  host: process.env.PGHOST,
  port: Number(process.env.PGPORT),
  user: process.env.PGUSER,
  dbName: process.env.PGDATABASE,
};

const advised = {
  ...defaults,
  schemaGenerator: { ignoreSchema: ["segid"] },
};

async function main(action) {
  const orm = await MikroORM.init(action === "default-changes" ? defaults : advised);
  if (action === "create") {
    await orm.schema.updateSchema();
    const manager = orm.em.fork();
    const orders = ["tea", "rice", "salt"].map((item) => manager.create(Order, { item }));
    await manager.flush();
    console.log(orders.map((order) => order.id).join(" "));
  } else {
    console.log(await orm.schema.getUpdateSchemaSQL());
  }
  await orm.close();
}

main(process.argv[2]);
