/*
 * wal.h
 *		Making a WAL record outlast a crash and a synchronous failover, with no commit.
 */
#ifndef SEGID_WAL_H
#define SEGID_WAL_H

#include "access/xlogdefs.h"

extern bool segid_wal_is_durable(XLogRecPtr lsn);
extern void segid_wal_flush_soon(XLogRecPtr lsn);
extern bool segid_wal_await(XLogRecPtr lsn);

#endif /* SEGID_WAL_H */
