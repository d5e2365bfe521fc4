/*
 * replication.h
 *		How the tables take part in logical replication.
 */
#ifndef SEGID_REPLICATION_H
#define SEGID_REPLICATION_H

#include "store/definition.h"
#include "store/mark.h"
#include "store/tables.h"

extern bool segid_write_is_replicated(void);
extern bool segid_relation_subscribed(Oid oid);
extern bool segid_table_subscribed(SegidTable table);
extern bool segid_fills_subscribed_rows(const char *tag, const SegidDefinition *definition);
extern bool segid_tag_defers_to_publisher(const SegidMark *mark, const SegidShape *shape);
extern bool segid_tag_follows_publisher(const SegidMark *mark, const SegidShape *shape);
extern char *segid_foreign_origin(void);
extern bool segid_origin_exists(const char *origin);
extern bool segid_mark_note_origin(SegidMark *mark);
extern bool segid_mark_is_received(const SegidMark *mark);
extern void segid_notice_publications(const char *tag);

#endif /* SEGID_REPLICATION_H */
