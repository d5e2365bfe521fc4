-- Counters. src/store reads these columns by position.

CREATE TABLE segid.counter_definitions (
	counter text COLLATE "C" PRIMARY KEY
		CHECK (octet_length(counter) BETWEEN 1 AND 255 AND counter !~ '[\x01-\x1f\x7f]'),
	owner name NOT NULL,
	gapless boolean NOT NULL,
	reset text NOT NULL CHECK (reset IN ('never', 'hour', 'day', 'month', 'year')),
	time_zone text NOT NULL CHECK (octet_length(time_zone) <= 255),
	year_starts integer NOT NULL CHECK (year_starts BETWEEN 1 AND 12),
	start bigint NOT NULL CHECK (start >= 1),
	format text CHECK (octet_length(format) <= 255),
	description text
);
COMMENT ON TABLE segid.counter_definitions IS
	'counter definitions; change them with segid_create_counter and segid_drop';

CREATE TABLE segid.counter_numbers (
	counter text COLLATE "C" CHECK (octet_length(counter) BETWEEN 1 AND 255),
	scope text COLLATE "C" CHECK (octet_length(scope) <= 255),
	period text COLLATE "C" CHECK (octet_length(period) <= 16),
	last_number bigint NOT NULL CHECK (last_number >= 0),
	PRIMARY KEY (counter, scope, period)
) WITH (fillfactor = 70);
COMMENT ON TABLE segid.counter_numbers IS
	'how far each scope has counted in each period; a row outlives its counter and never goes down';

SELECT pg_catalog.pg_extension_config_dump('segid.counter_definitions', '');
SELECT pg_catalog.pg_extension_config_dump('segid.counter_numbers', '');
