-- The part of a sequence's range that belongs to a Citus coordinator.

-- Citus gives each worker's copy of a sequence a range of its own, but leaves the coordinator's
-- maximum as it was. Moving the coordinator's copy past a worker's values would make both issue the
-- same ones.
CREATE OR REPLACE FUNCTION segid.own_last_value(sequence regclass, max_value bigint) RETURNS bigint
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT CASE WHEN segid.citus_group() = 0 AND EXISTS (
			SELECT FROM segid.sequence_tables(sequence) t WHERE t IN (SELECT segid.citus_tables()))
		THEN least(max_value, (segid.citus_range(0)).last) ELSE max_value END
$$;
COMMENT ON FUNCTION segid.own_last_value IS
	'internal: a sequence''s maximum, less the ranges of Citus workers';
