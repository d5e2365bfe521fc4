ActiveRecord::Schema.define(version: 1) do
  enable_extension "plpgsql"
  enable_extension "segid"

  create_table "orders", force: :cascade do |t|
    t.text "item", null: false
  end
end
