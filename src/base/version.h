/*
 * version.h
 *		The version of the SQL script that this library comes with.
 */
#ifndef SEGID_VERSION_H
#define SEGID_VERSION_H

#define SEGID_SQL_VERSION "1.1"

/* The earlier version that it also serves, until ALTER EXTENSION UPDATE. */
#define SEGID_OLD_SQL_VERSION "1.0"

#endif /* SEGID_VERSION_H */
