// Connects as the PG* environment variables say.

module.exports = {
  dialect: "postgresql",
  schema: "./drizzle_schema.js",
  dbCredentials: {
    host: process.env.PGHOST,
    port: Number(process.env.PGPORT),
    database: process.env.PGDATABASE,
    ssl: false,
  },
};
