# Prints the ID that a new order gets after each of ActiveRecord's habits.

require "active_record"
require "active_record/fixtures"
require "tmpdir"

ActiveRecord::Base.establish_connection(adapter: "postgresql", database: ENV.fetch("PGDATABASE"))
connection = ActiveRecord::Base.connection
connection.create_table(:orders) { |table| table.text :item }
connection.execute("SELECT segid_attach()")

class Order < ActiveRecord::Base
end

puts Order.create!(item: "first").id
connection.set_pk_sequence!("orders", 70)
puts Order.create!(item: "after set_pk_sequence!").id

Dir.mktmpdir do |folder|
  File.write("#{folder}/orders.yml", "tea:\n  id: 900\n  item: tea\n")
  ActiveRecord::FixtureSet.create_fixtures(folder, ["orders"])
  puts Order.create!(item: "after fixtures").id

  # What db:schema:dump and db:schema:load do with schema_format = :sql.
  configuration = ActiveRecord::Base.connection_db_config
  ActiveRecord::Tasks::DatabaseTasks.structure_dump(configuration, "#{folder}/structure.sql")
  connection.execute("DROP TABLE orders; DROP EXTENSION segid")
  ActiveRecord::Tasks::DatabaseTasks.structure_load_flags = ["--output=#{File::NULL}"]
  ActiveRecord::Tasks::DatabaseTasks.structure_load(configuration, "#{folder}/structure.sql")
  puts Order.create!(item: "after loading the schema").id
end
