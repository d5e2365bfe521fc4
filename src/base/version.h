/*
 * version.h
 *		The version of the SQL script that this library comes with.
 */
#ifndef SEGID_VERSION_H
#define SEGID_VERSION_H

#define SEGID_SQL_VERSION "1.1"

/* The earlier version that it also serves, until ALTER EXTENSION UPDATE. */
#define SEGID_OLD_SQL_VERSION "1.0"

/* A later version has a function of this name in the extension if this library can serve it. */
#define SEGID_READABLE_MARKER "readable_by_1_1"

#endif /* SEGID_VERSION_H */
