# "create" loads schema.rb and prints the IDs of new rows. "dump" prints a new schema.rb.

require "active_record"

ActiveRecord::Base.establish_connection(adapter: "postgresql", database: ENV.fetch("PGDATABASE"))
ActiveRecord::Migration.verbose = false

class Order < ActiveRecord::Base
end

if ARGV.first == "create"
  load "schema.rb"
  puts %w[tea rice salt].map { |item| Order.create!(item: item).id }.join(" ")
else
  ActiveRecord::SchemaDumper.dump
end
