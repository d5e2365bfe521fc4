# Posts invoices through ActiveRecord, and prints their numbers.

require "active_record"

ActiveRecord::Base.establish_connection(adapter: "postgresql", database: ENV.fetch("PGDATABASE"))

class Invoice < ActiveRecord::Base
end

def post(invoice, day)
  invoice.update!(state: "posted", issued: day)
  invoice.reload.number
end

day = Date.new(2027, 3, 1)
first, second, third, unwanted = Array.new(4) { Invoice.create!(company: 1) }
stale = Invoice.find(second.id)
unwanted.destroy!
puts post(second, day)
puts post(Invoice.create!(company: 1, kind: "CN"), day)
puts post(first, day)

stale.update!(state: "paid", issued: day, number: "")
puts "kept #{stale.reload.number}"

Invoice.transaction do
  third.update!(state: "posted", issued: day)
  Invoice.connection.execute("SET CONSTRAINTS ALL IMMEDIATE")
  puts "early #{Invoice.find(third.id).number}"
  raise ActiveRecord::Rollback
end

begin
  post(first, Date.new(2028, 1, 1))
rescue ActiveRecord::StatementInvalid
  puts "refused"
end
puts post(third.reload, day)
