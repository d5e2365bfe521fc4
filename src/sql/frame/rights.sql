-- Undoes ALTER DEFAULT PRIVILEGES on what this script has created: everyone may call a function,
-- and only its owner may use a table or a view. The steps in VERSION/after/ go on from there.
--
-- Older objects are left alone, here and in those steps. A REVOKE would take away users' grants.
-- Even a GRANT records the object's whole list of rights as the extension's own (pg_init_privs),
-- and pg_dump would then leave users' grants out.

DO $$
DECLARE
	command text;
BEGIN
	-- Default privileges may have granted too much. A role that could add a trigger to one of the
	-- tables would have it run with the rights of the table's owner.
	FOR command IN
		SELECT DISTINCT format('REVOKE ALL ON %s FROM %s CASCADE', o.name,
			CASE e.grantee WHEN 0 THEN 'PUBLIC' ELSE e.grantee::regrole::text END)
		FROM (
			SELECT tableoid, oid, oid::regclass::text, relacl, relowner FROM pg_class
			UNION ALL
			SELECT tableoid, oid, 'ROUTINE ' || oid::regprocedure, proacl, proowner FROM pg_proc
		) o (classid, objid, name, list, owner)
		JOIN segid.script_objects s USING (classid, objid)
		CROSS JOIN aclexplode(o.list) e
		WHERE s.is_new AND e.grantee <> o.owner
	LOOP
		EXECUTE command;
	END LOOP;

	-- They may also have revoked EXECUTE, which everyone who draws or reads a view needs. Granting
	-- it is safe, because the functions check the caller's rights themselves.
	FOR command IN
		SELECT format('GRANT EXECUTE ON ROUTINE %s TO PUBLIC', p.oid::regprocedure)
		FROM pg_proc p JOIN segid.script_objects s ON (s.classid, s.objid) = (p.tableoid, p.oid)
		WHERE s.is_new AND NOT has_function_privilege('public', p.oid, 'EXECUTE')
	LOOP
		EXECUTE command;
	END LOOP;
END
$$;
