-- The install script. make joins it from the files in src/sql/.

-- complain if script is sourced in psql, rather than via CREATE EXTENSION
\echo Use "CREATE EXTENSION segid" to load this file. \quit
