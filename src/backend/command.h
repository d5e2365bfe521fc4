/*
 * command.h
 *		Having the worker advance, resume, freeze or thaw a tag.
 */
#ifndef SEGID_COMMAND_H
#define SEGID_COMMAND_H

#include "backend/tag_cache.h"

extern int64 segid_command(SegidTag *tag, SegidAction action, int64 past);
extern void segid_command_note_reserve(SegidTag *tag);

#endif /* SEGID_COMMAND_H */
