# Joins the files in this folder into the install script and the update script.
# "Changing the SQL" in CONTRIBUTING.md says what goes where.

sql_in = $(foreach folder,$(1),$(sort $(wildcard src/sql/$(folder)/*.sql)))

# $(call sql_body,VERSIONS,FOLDERS TO RUN FIRST)
sql_body = src/sql/frame/begin.sql $(call sql_in,$(2) $(1:=/before) code) \
	src/sql/frame/rights.sql $(call sql_in,$(1:=/after)) src/sql/frame/end.sql

segid--1.2.sql: PARTS = src/sql/frame/install.sql $(call sql_body,1.0 1.1 1.2)
segid--1.0--1.2.sql: PARTS = src/sql/frame/update.sql $(call sql_body,1.1 1.2,1.1/update 1.2/update)
segid--1.1--1.2.sql: PARTS = src/sql/frame/update.sql $(call sql_body,1.2,1.2/update)

# Compares the text, since dates do not show that a file has gone.
sql_join = awk 'FNR == 1 && NR > 1 { print "\n\n-- " FILENAME } { print }' $(PARTS)
$(DATA_built): FORCE
	@$(sql_join) | cmp -s - $@ || $(sql_join) >$@

.PHONY: FORCE
