/*
 * fence_file.h
 *		One tag's fence file: its name, its format and its lock.
 */
#ifndef SEGID_FENCE_FILE_H
#define SEGID_FENCE_FILE_H

#define SEGID_HINT_MEND_FENCE "Mend segid.fence_directory; claims resume by themselves."

/*
 * One tag's fence. "stored" is above "max_id" only while the open transaction has forgotten the
 * tag, and the file still has the old value (see fence.c).
 */
typedef struct SegidFence
{
	int64 max_id; /* a claim must start above this; zero without a file */
	int lock;	  /* a file descriptor; negative when no fence is set */
	char *tag;	  /* in UTF-8 */
	char *path;	  /* without the suffix */
	int64 stored; /* the value in the file */
} SegidFence;

/* The outcome of reading a file. */
typedef enum SegidFenceReadResult
{
	SEGID_FENCE_READ,
	SEGID_FENCE_MISSING,
	SEGID_FENCE_UNREADABLE, /* errno tells why */
	SEGID_FENCE_CORRUPT,
	SEGID_FENCE_TOO_NEW
} SegidFenceReadResult;

extern bool segid_fence_locate(SegidFence *fence, const char *tag);
extern SegidFenceReadResult segid_fence_file_read(const SegidFence *fence, int64 *max_id);
extern int64 segid_fence_file_require(const SegidFence *fence, bool must_exist);
extern void segid_fence_file_write(const SegidFence *fence, const char *suffix, int64 max_id);
extern bool segid_fence_file_lock(int file);

#endif /* SEGID_FENCE_FILE_H */
