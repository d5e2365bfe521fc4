/*
 * lastval.h
 *		What this session drew from last, which decides what lastval may return.
 */
#ifndef SEGID_LASTVAL_H
#define SEGID_LASTVAL_H

/*
 * The SegidSequence that the server's lastval is sure to read, or &segid_any_tag after a draw from
 * a tag, or a value that matches neither. It is one variable so that fast paths can afford it.
 */
extern const void *segid_last_source;
extern const char segid_any_tag;

static inline void
segid_lastval_note_tag(void)
{
	segid_last_source = &segid_any_tag;
}

extern void segid_lastval_note_sequence(const void *sequence);
extern void segid_lastval_expect_native_draws(void);
extern void segid_lastval_watch(void);
extern void segid_lastval_expect_setval(void);
extern void segid_lastval_begin_statement(void);
extern void segid_lastval_expect_unplanned_draw(void);
extern void segid_lastval_check(void);
extern void segid_lastval_check_ahead(void);

#endif /* SEGID_LASTVAL_H */
