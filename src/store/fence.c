/*
 * fence.c
 *		A copy of each mark outside the database.
 *
 * A tag's mark is its row in segid.marks, which is at or above every ID issued. A restore or a
 * failover can take that row back in time, and IDs would repeat. The fence prevents that: it is a
 * file for each tag in segid.fence_directory, which a claim reads, starts above, and raises before
 * it commits. A mark is "fenced" if its last claim did so. It "awaits" the fence if it was made in
 * a database with a fence, and has not been raised since.
 *
 * A tag's file is read and replaced under a lock on NAME.lock, so servers that share the folder get
 * disjoint segments. An error releases the lock, since the abort closes the transaction's files.
 * fence_file.c has the file's name and format.
 *
 * segid_forget erases a tag's history, which includes its file. Files do not roll back, so the
 * removal waits for the commit. If the same transaction creates the tag again and claims from it,
 * the new value is kept in NAME.next, which replaces the file at the commit.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "utils/memutils.h"

#include "store/fence.h"

/*
 * A file that the open transaction has forgotten. It keeps its value until the commit, in case of a
 * rollback. Here "fence.max_id" is what a new tag of that name has reached since, and
 * "fence.stored" is -1 if there was no readable file.
 */
typedef struct Forgotten
{
	SegidFence fence;
	SubTransactionId made_in;
} Forgotten;

/* Whether segid.fence_directory is the folder that this database's marks were fenced in. */
typedef enum FolderVerdict
{
	FOLDER_UNKNOWN,
	FOLDER_RIGHT,
	FOLDER_WRONG
} FolderVerdict;

static List *forgotten = NIL; /* oldest first, in the top transaction's memory */

/*
 * Whether a mark is fenced but its file cannot be read, or no fence is set. Its claims then fail.
 */
bool
segid_fence_was_lost(const SegidMark *mark)
{
	SegidFence fence;

	return mark->fenced && (!segid_fence_locate(&fence, mark->tag) ||
							segid_fence_file_read(&fence, &fence.stored) != SEGID_FENCE_READ);
}

/* Whether the folder is inside the data directory, where a restore would take it back too. */
bool
segid_fence_is_in_data_directory(void)
{
	char path[PATH_MAX];
	struct stat data;
	struct stat folder;

	if (realpath(segid_fence_directory(), path) == NULL || stat(DataDir, &data) != 0)
		return false;

	/* Compare inodes rather than paths, since a mount can give the data directory a second path. */
	for (; strlen(path) > 1; get_parent_directory(path))
		if (stat(path, &folder) == 0 && folder.st_dev == data.st_dev &&
			folder.st_ino == data.st_ino)
			return true;
	return false;
}

/*
 * Tells whether the folder is the right one, by looking for the file of any one fenced mark. The
 * verdict is unknown if no mark is fenced. It is worked out once for each statement.
 */
static FolderVerdict
judge_folder(void)
{
	static TimestampTz judged_at = 0;
	static FolderVerdict folder = FOLDER_UNKNOWN;
	SegidMark other;

	if (judged_at != GetCurrentStatementStartTimestamp())
	{
		folder = FOLDER_UNKNOWN;
		if (segid_mark_read_any_fenced(&other))
			folder = segid_fence_was_lost(&other) ? FOLDER_WRONG : FOLDER_RIGHT;
	}
	judged_at = GetCurrentStatementStartTimestamp();
	return folder;
}

/*
 * Whether a mark comes from a database with a fence, and this database is known to lack that fence.
 */
bool
segid_fence_is_absent(const SegidMark *mark)
{
	if (!mark->fenced && !mark->awaits_fence)
		return false;

	/*
	 * If the mark was last claimed with a fence, its next claim notices a missing file. A mark that
	 * was never claimed has no file, so check the folder itself.
	 */
	return segid_fence_directory()[0] == '\0' || segid_fence_is_in_data_directory() ||
		   (!mark->fenced && !segid_fence_covers(mark) && judge_folder() == FOLDER_WRONG);
}

/*
 * Whether the fence has recorded every claim that was made for a mark. If so, the tag can go on
 * above the fence after a restore or a failover, and repeat no ID.
 */
bool
segid_fence_covers(const SegidMark *mark)
{
	SegidFence fence;
	SegidFenceReadResult found;

	if (!(mark->fenced || mark->awaits_fence) || !segid_fence_locate(&fence, mark->tag) ||
		segid_fence_is_in_data_directory())
		return false;
	found = segid_fence_file_read(&fence, &fence.stored);

	/* A claim raises the file before the mark, so a file below the mark is a stale copy. */
	if (found == SEGID_FENCE_READ)
		return fence.stored >= mark->max_id;

	/* A tag that has never claimed has no file, but that proves nothing in the wrong folder. */
	return found == SEGID_FENCE_MISSING && !mark->fenced && judge_folder() == FOLDER_RIGHT;
}

/* Returns the open transaction's latest record of forgetting this file, or null. */
static Forgotten *
find_forgotten(const SegidFence *fence)
{
	for (int i = list_length(forgotten) - 1; i >= 0; i--)
		if (strcmp(((Forgotten *) list_nth(forgotten, i))->fence.path, fence->path) == 0)
			return list_nth(forgotten, i);
	return NULL;
}

/* Opens and locks NAME.lock, and creates it if need be. Raises an error if it stays locked. */
static void
take_lock(SegidFence *fence)
{
	char *path = psprintf("%s.lock", fence->path);

	fence->lock = OpenTransientFile(path, O_RDWR | O_CREAT | PG_BINARY);
	if (fence->lock < 0)
		ereport(ERROR,
				errcode_for_file_access(),
				errmsg("could not use fence directory \"%s\": %m", segid_fence_directory()),
				errhint(SEGID_HINT_MEND_FENCE));
	if (!segid_fence_file_lock(fence->lock))
		ereport(ERROR,
				errcode_for_file_access(),
				errmsg("could not lock fence file \"%s\": %m", path),
				errhint(SEGID_HINT_MEND_FENCE));
}

/*
 * Locks a tag's fence and reads its value into "fence". If no fence is set, the value is zero and
 * nothing is locked.
 *
 * Pass "must_exist" if the tag is known to have a file. A missing file or setting is then an error:
 * the file was lost, the folder is not mounted, or a dump did not carry the setting. Otherwise the
 * tag is taken to be new to the fence.
 */
void
segid_fence_lock(SegidFence *fence, const char *tag, bool must_exist)
{
	const Forgotten *forgetting;

	if (!segid_fence_locate(fence, tag))
	{
		if (must_exist)
			ereport(ERROR,
					errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("the tag's last claim was fenced, and segid.fence_directory is not set"),
					errhint("Set it again. To go on without a fence, call segid_resume with a past above every ID ever issued."));
		return;
	}
	take_lock(fence);
	forgetting = find_forgotten(fence);

	/* A file that was missing or damaged when this transaction forgot it is no error. */
	if (forgetting != NULL && forgetting->fence.stored < 0)
		fence->stored = 0;
	else
		fence->stored = segid_fence_file_require(fence, must_exist);
	fence->max_id = forgetting != NULL ? forgetting->fence.max_id : fence->stored;
}

/*
 * Raises a locked fence, and returns once the value is on disk. Does nothing if no fence is set. A
 * file that this transaction has forgotten is not lowered yet, so the new tag's value also goes to
 * NAME.next.
 */
void
segid_fence_raise(SegidFence *fence, int64 max_id)
{
	Forgotten *forgetting;

	Assert(max_id >= fence->max_id);
	if (!segid_fence_is_set(fence))
		return;
	fence->max_id = max_id;
	fence->stored = Max(fence->stored, max_id);
	segid_fence_file_write(fence, "new", fence->stored);
	(void) durable_rename(psprintf("%s.new", fence->path), psprintf("%s.fence", fence->path),
						  ERROR);

	forgetting = find_forgotten(fence);
	if (forgetting != NULL)
	{
		segid_fence_file_write(fence, "next", max_id);
		forgetting->fence.max_id = max_id;
		forgetting->fence.stored = fence->stored;
	}
}

void
segid_fence_unlock(SegidFence *fence)
{
	if (segid_fence_is_set(fence))
		CloseTransientFile(fence->lock);
	fence->lock = -1;
}

/* The value of a tag's file, or -1 if it has none that can be read. */
static int64
stored_value(const SegidFence *fence)
{
	int64 value;

	return segid_fence_file_read(fence, &value) == SEGID_FENCE_READ ? value : -1;
}

/*
 * Arranges for a tag's file to be removed when the transaction commits. Until then,
 * segid_fence_lock in this transaction acts as if it were gone.
 */
void
segid_fence_forget(const char *tag)
{
	MemoryContext old_context = MemoryContextSwitchTo(TopTransactionContext);
	Forgotten *forgetting = palloc0(sizeof(Forgotten));

	if (segid_fence_locate(&forgetting->fence, tag))
	{
		/* Try the lock now, since an unusable folder cannot raise an error after the commit. */
		take_lock(&forgetting->fence);
		forgetting->fence.stored = stored_value(&forgetting->fence);
		segid_fence_unlock(&forgetting->fence);
		forgetting->made_in = GetCurrentSubTransactionId();
		forgotten = lappend(forgotten, forgetting);

		/*
		 * Commit synchronously: the file is removed at commit, and a crash must not bring the mark
		 * back without it.
		 */
		ForceSyncCommit();
	}
	MemoryContextSwitchTo(old_context);
}

/* Cancels the removals that an aborted subtransaction and its children asked for. */
void
segid_fence_roll_back(SubTransactionId subtransaction)
{
	while (forgotten != NIL && ((Forgotten *) llast(forgotten))->made_in >= subtransaction)
		forgotten = list_delete_last(forgotten);
}

/*
 * After the commit, removes a forgotten file, or lowers it to what the new tag of that name has
 * reached. The lock file stays, since someone may be waiting for it.
 */
static void
finish_forgetting(const SegidFence *fence)
{
	char *path = psprintf("%s.fence", fence->path);
	int lock = BasicOpenFile(psprintf("%s.lock", fence->path), O_RDWR | PG_BINARY);

	/*
	 * If the value has changed, someone else has claimed since, and needs the file. Leaving a file
	 * in place costs only a gap.
	 */
	if (lock >= 0 && segid_fence_file_lock(lock) && stored_value(fence) == fence->stored)
	{
		if (fence->max_id > 0)
			(void) durable_rename(psprintf("%s.next", fence->path), path, WARNING);
		else if (unlink(path) != 0 && errno != ENOENT)
			ereport(WARNING,
					errcode_for_file_access(),
					errmsg("could not remove fence file \"%s\": %m", path));
	}
	if (lock >= 0)
		close(lock);
}

/*
 * Carries out the removals if the transaction committed. It has already ended, so this must not
 * raise an error. A prepared transaction leaves the files in place.
 */
void
segid_fence_end_transaction(bool committed)
{
	ListCell *cell;

	/* If a file was forgotten more than once, only the latest record counts. */
	foreach (cell, committed ? forgotten : NIL)
		if (find_forgotten(&((Forgotten *) lfirst(cell))->fence) == lfirst(cell))
			finish_forgetting(&((Forgotten *) lfirst(cell))->fence);
	forgotten = NIL;
}
