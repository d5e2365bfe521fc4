/*
 * version.h
 *		The versions of the extension's SQL that this library works with.
 *
 * An upgrade has three steps: install the files, restart, and update each database. segid keeps
 * working between them, so the library also serves databases that are at an earlier version.
 */
#ifndef SEGID_VERSION_H
#define SEGID_VERSION_H

#define SEGID_SQL_VERSION "1.2"
#define SEGID_SERVED_SQL_VERSIONS \
	{ \
		"1.0", "1.1", SEGID_SQL_VERSION \
	}

#endif /* SEGID_VERSION_H */
