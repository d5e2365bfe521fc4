/*
 * version.h
 *		The version of the SQL script that this library comes with.
 */
#ifndef SEGID_VERSION_H
#define SEGID_VERSION_H

#define SEGID_SQL_VERSION "1.0"

#endif /* SEGID_VERSION_H */
