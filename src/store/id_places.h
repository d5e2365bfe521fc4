/*
 * id_places.h
 *		What the columns that hold a tag's IDs can take.
 */
#ifndef SEGID_ID_PLACES_H
#define SEGID_ID_PLACES_H

typedef struct SegidIdPlaces
{
	int64 narrowest;  /* the largest ID that fits them all */
	bool partitioned; /* one of them is in the key of a table that is partitioned by range */
} SegidIdPlaces;

extern SegidIdPlaces segid_id_places(const char *tag);

#endif /* SEGID_ID_PLACES_H */
