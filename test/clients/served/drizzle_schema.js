const { pgTable, serial, text } = require("drizzle-orm/pg-core");

exports.orders = pgTable("orders", { id: serial().primaryKey(), item: text().notNull() });
