// Prints the IDs that Prisma's client reads back.
const { PrismaPg } = require("@prisma/adapter-pg");
const { PrismaClient } = require("./generated");

async function main() {
  const prisma = new PrismaClient({ adapter: new PrismaPg({}) });
  const one = await prisma.orders.create({ data: { item: "tea" } });
  const many = await prisma.orders.createManyAndReturn({ data: [{ item: "rice" }, { item: "salt" }] });
  console.log([one, ...many].map((order) => order.id).join(" "));
  await prisma.$disconnect();
}

main();
