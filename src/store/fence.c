/*
 * fence.c
 *		A copy of each mark outside the database.
 *
 * A tag's file is read and replaced under a lock on NAME.lock, so servers that share the folder get
 * disjoint segments. An error releases the lock, as the transaction's files are closed.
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

/* A file that the open transaction has forgotten. Its old value must outlast a rollback. */
typedef struct Forgotten
{
	SegidFence fence; /* "max_id" is what a new tag of that name has reached since, as in NAME.next */
	SubTransactionId made_in;
} Forgotten;

typedef enum Folder
{
	FOLDER_UNKNOWN,
	FOLDER_RIGHT,
	FOLDER_WRONG
} Folder;

static List *forgotten = NIL; /* oldest first, in the top transaction's memory */

/* Whether a mark was written to a fence file, and claims will fail for want of that. */
bool
segid_fence_was_lost(const SegidMark *mark)
{
	SegidFence fence;

	return mark->fenced && (!segid_fence_locate(&fence, mark->tag) ||
							segid_fence_file_read(&fence, &fence.stored) != SEGID_FENCE_READ);
}

/* Whether the folder is one that a restore of the data directory would take back too. */
bool
segid_fence_is_in_data_directory(void)
{
	char path[PATH_MAX];
	struct stat data;
	struct stat folder;

	if (realpath(segid_fence_directory(), path) == NULL || stat(DataDir, &data) != 0)
		return false;

	/* Compared as files, since a mount can give the data directory a second path. */
	for (; strlen(path) > 1; get_parent_directory(path))
		if (stat(path, &folder) == 0 && folder.st_dev == data.st_dev &&
			folder.st_ino == data.st_ino)
			return true;
	return false;
}

/* What the folder says about some fenced mark, and so whether it is the right one. Looked up once per command. */
static Folder
judge_folder(void)
{
	static TimestampTz judged_at = 0;
	static Folder folder = FOLDER_UNKNOWN;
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

/* Whether a mark comes from a database with a fence, and this one is known not to have that fence. */
bool
segid_fence_is_absent(const SegidMark *mark)
{
	if (!mark->fenced && !mark->awaits_fence)
		return false;

	/* A fenced mark's claim misses its own file. One that has never claimed cannot. */
	return segid_fence_directory()[0] == '\0' || segid_fence_is_in_data_directory() ||
		   (!mark->fenced && !segid_fence_covers(mark) && judge_folder() == FOLDER_WRONG);
}

/* Whether the fence has every claim that was made for a mark, so that nothing is lost by going on from it. */
bool
segid_fence_covers(const SegidMark *mark)
{
	SegidFence fence;
	SegidFenceFile found;

	if (!(mark->fenced || mark->awaits_fence) || !segid_fence_locate(&fence, mark->tag) ||
		segid_fence_is_in_data_directory())
		return false;
	found = segid_fence_file_read(&fence, &fence.stored);

	/* A file below the mark is a stale copy: the fence is raised first. */
	if (found == SEGID_FENCE_READ)
		return fence.stored >= mark->max_id;

	/* A tag that has never claimed has no file. */
	return found == SEGID_FENCE_MISSING && !mark->fenced && judge_folder() == FOLDER_RIGHT;
}

static Forgotten *
find_forgotten(const SegidFence *fence)
{
	for (int i = list_length(forgotten) - 1; i >= 0; i--)
		if (strcmp(((Forgotten *) list_nth(forgotten, i))->fence.path, fence->path) == 0)
			return list_nth(forgotten, i);
	return NULL;
}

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
 * Locks and reads a tag's fence. "must_exist" tells a lost file, an unmounted folder, or a setting
 * that a dump left behind, from a tag that is new to the fence.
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
	fence->stored = forgetting != NULL && forgetting->fence.stored < 0
						? 0
						: segid_fence_file_require(fence, must_exist);
	fence->max_id = forgetting != NULL ? forgetting->fence.max_id : fence->stored;
}

/* Returns once the new value is on disk. */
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

/* Has a tag's file removed when the transaction commits. Until then this transaction sees none. */
void
segid_fence_forget(const char *tag)
{
	MemoryContext old_context = MemoryContextSwitchTo(TopTransactionContext);
	Forgotten *forgetting = palloc0(sizeof(Forgotten));

	if (segid_fence_locate(&forgetting->fence, tag))
	{
		/* A folder that cannot be used is reported while an error is still allowed. */
		take_lock(&forgetting->fence);
		forgetting->fence.stored = stored_value(&forgetting->fence);
		segid_fence_unlock(&forgetting->fence);
		forgetting->made_in = GetCurrentSubTransactionId();
		forgotten = lappend(forgotten, forgetting);

		/* Or a crash could bring back the mark, and not the file. */
		ForceSyncCommit();
	}
	MemoryContextSwitchTo(old_context);
}

/* Undoes what a subtransaction and its children have forgotten. */
void
segid_fence_roll_back(SubTransactionId subtransaction)
{
	while (forgotten != NIL && ((Forgotten *) llast(forgotten))->made_in >= subtransaction)
		forgotten = list_delete_last(forgotten);
}

/* Removes a file, or lowers it to what the new tag has reached. The lock file stays: someone may be waiting for it. */
static void
finish_forgetting(const SegidFence *fence)
{
	char *path = psprintf("%s.fence", fence->path);
	int lock = BasicOpenFile(psprintf("%s.lock", fence->path), O_RDWR | PG_BINARY);

	/* If someone has claimed since the commit, the file is theirs, and it costs only a gap. */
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

/* Called when the transaction has ended, so it must not fail. A prepared transaction leaves the files. */
void
segid_fence_end_transaction(bool committed)
{
	ListCell *cell;

	foreach (cell, committed ? forgotten : NIL)
		if (find_forgotten(&((Forgotten *) lfirst(cell))->fence) == lfirst(cell))
			finish_forgetting(&((Forgotten *) lfirst(cell))->fence);
	forgotten = NIL;
}
