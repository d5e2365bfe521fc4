-- segid_format: fields, time zones and errors.
\set at '2026-12-25 20:05:09+00'

SELECT segid_format(42, 'SO-{YYYYMMDD}-{id:8}', :'at');

-- A width is a minimum.
SELECT id, segid_format(id, '{id:3}') FROM unnest('{0, 999, 1000, 9223372036854775807}'::bigint[]) AS id;

-- Text outside braces is kept as it is.
SELECT segid_format(7, 'YYYY %s \1 "{{{id}}}"');

-- The time defaults to the transaction's, and the zone to UTC.
SET TimeZone = 'Pacific/Kiritimati';
SET DateStyle = 'German';
SELECT segid_format(1, '{YYYY-MM-DD HH24:MI:SS} {id}') = to_char(now() AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS "1"') AS now_in_utc;
SELECT zone, segid_format(1, '{YYYY-MM-DD HH24:MI} #{id}', :'at', time_zone => zone)
FROM unnest('{UTC, Asia/Shanghai, america/new_york, Asia/Kathmandu, Etc/GMT-8}'::text[]) AS zone;
RESET ALL;

-- Every date part agrees with to_char, across new years, leap days and daylight saving.
SELECT count(*) AS times,
       bool_and(segid_format(1, '{' || parts || '}{id}', at, 'Europe/Berlin') =
                to_char(at AT TIME ZONE 'Europe/Berlin', parts) || '1') AS agree
FROM generate_series(timestamptz '2019-12-01 00:00+00', '2028-03-01 00:00+00', '17:07:11') AS at,
     CAST('YYYY YY Q MM DD DDD IYYY IW HH24 MI SS' AS text) AS parts;

-- It can define a generated column, given a time.
CREATE TABLE invoices (
    id bigint,
    created_at timestamptz,
    number text GENERATED ALWAYS AS (segid_format(id, 'INV/{YYYY}/{id:6}', created_at, 'Europe/Berlin')) STORED
);
INSERT INTO invoices VALUES (1, '2026-12-31 22:59+00'), (2, '2026-12-31 23:00+00') RETURNING number;
DROP TABLE invoices;

SELECT num_nulls(segid_format(NULL, '{id}'), segid_format(1, NULL), segid_format(1, '{id}', NULL),
                 segid_format(1, '{id}', time_zone => NULL)) AS nulls;

-- Bad templates
SELECT segid_format(1, 'SO-{YYYYmmDD}-{id}');
\echo :SQLSTATE
SELECT segid_format(1, 'SO-{id');
SELECT segid_format(1, 'SO-}{id}');
SELECT segid_format(1, 'SO-{id:33}');
SELECT segid_format(1, '{id}-{id}');
SELECT segid_format(1, 'SO-%s');
SELECT segid_format(1, '');
SELECT length(segid_format(1, rpad('{id:32}', 255, 'x'))) AS longest;
SELECT segid_format(1, rpad('{id:32}', 256, 'x'));
\echo :SQLSTATE

-- Multibyte text is kept, and an error's place is counted in characters.
SELECT segid_format(42, '订单{YYYY}年{MM}月-{id:4}号', :'at') = '订单2026年12月-0042号' AS kept;
SELECT segid_format(42, '订单-{YYYY年}{id}');

-- Bad IDs and zones
SELECT segid_format(-1, '{id}');
\echo :SQLSTATE
SELECT segid_format(1, '{id}', time_zone => 'Asia/Atlantis');
\echo :SQLSTATE
SELECT segid_format(1, '{id}', time_zone => '+08:00');
SELECT segid_format(1, '{id}', time_zone => 'UTC+8');
SELECT segid_format(1, '{id}', time_zone => 'PST');
SELECT segid_format(1, '{id}', time_zone => '');
SELECT segid_format(1, '{id}', time_zone => 'Etc/GMT+08:00');
SELECT segid_format(1, '{id}', time_zone => 'EST5EDT,M3.2.0,M11.1.0');

-- Every zone that the server lists is taken, also a name with digits.
SELECT segid_format(1, '{HH24} {id}', :'at', 'est5edt'), count(segid_format(1, '{id}', :'at', name)) = count(*) AS all_listed
FROM pg_timezone_names;

-- Years have four digits, in the stated zone. A template with no date ignores the time.
SET TimeZone = 'UTC';
SELECT segid_format(1, '{YYYY IYYY}-{id}', '0001-01-01 00:00+00') AS first,
       segid_format(1, '{YYYY IYYY}-{id}', '9999-12-31 23:59+00') AS last,
       segid_format(1, '{id}', 'infinity') AS no_date;
SELECT segid_format(1, '{YY}{id}', 'infinity');
\echo :SQLSTATE
SELECT segid_format(1, '{YY}{id}', '-infinity');
SELECT segid_format(1, '{YY}{id}', '0001-12-31 23:59+00 BC');
SELECT segid_format(1, '{YY}{id}', '9999-12-31 23:59+00', 'Asia/Tokyo');
