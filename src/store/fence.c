/*
 * fence.c
 *		A copy of each mark outside the database.
 *
 * A tag's file is NAME.fence in segid.fence_directory. NAME is the start of the tag with anything
 * unusual replaced, and then its SHA-256. The file holds four lines, the last a checksum of the
 * three before it:
 *
 *		segid fence 1
 *		tag order_id
 *		max_id 2000
 *		crc32c 1a2b3c4d
 *
 * It is read and replaced under a lock on NAME.lock, so servers that share the folder get disjoint
 * segments. An error releases the lock, as the transaction's files are closed.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "mb/pg_wchar.h"
#include "port/pg_crc32c.h"
#include "storage/fd.h"
#include "utils/builtins.h"

#include "base/settings.h"
#include "store/fence.h"

#define MAGIC "segid fence "
#define FORMAT_VERSION 1
#define MAX_ID_LINE "\nmax_id "
#define READABLE_NAME_BYTES 40
#define MAX_FILE_BYTES 2048
#define LOCK_ATTEMPTS 20
#define LOCK_POLL_US 500

#define HINT_MEND "Mend segid.fence_directory; claims resume by themselves."
#define HINT_REPLACE "Put the fence file back. If it is lost, remove what is left of it and call segid_advance with a value above every ID ever issued."

static char *
file_name(const char *tag)
{
	bytea *hash = DatumGetByteaPP(DirectFunctionCall1(sha256_bytea, CStringGetTextDatum(tag)));
	size_t hash_bytes = VARSIZE_ANY_EXHDR(hash);
	char *name = palloc0(READABLE_NAME_BYTES + 1 + 2 * hash_bytes + 1);
	int length = 0;

	for (; length < READABLE_NAME_BYTES && tag[length] != '\0'; length++)
		name[length] = (char) (!IS_HIGHBIT_SET(tag[length]) && isalnum((unsigned char) tag[length]) ? tag[length] : '_');
	name[length++] = '-';
	(void) hex_encode(VARDATA_ANY(hash), hash_bytes, name + length);
	return name;
}

static char *
contents(const SegidFence *fence, int64 max_id)
{
	char *body = psprintf(MAGIC "%d\ntag %s" MAX_ID_LINE "%lld\n", FORMAT_VERSION, fence->tag, (long long) max_id);
	pg_crc32c crc;

	INIT_CRC32C(crc);
	COMP_CRC32C(crc, body, strlen(body));
	FIN_CRC32C(crc);
	return psprintf("%scrc32c %08x\n", body, crc);
}

static void
report_file_error(const char *verb, const char *path)
{
	ereport(ERROR, errcode_for_file_access(), errmsg("could not %s fence file \"%s\": %m", verb, path), errhint(HINT_MEND));
}

static int64
parse(const SegidFence *fence, const char *path, const char *data, size_t length)
{
	const char *line = strstr(data, MAX_ID_LINE);
	int64 max_id = line != NULL ? strtoi64(line + strlen(MAX_ID_LINE), NULL, 10) : -1;
	long version = strncmp(data, MAGIC, strlen(MAGIC)) == 0 ? strtol(data + strlen(MAGIC), NULL, 10) : 0;

	if (version > FORMAT_VERSION)
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("fence file \"%s\" has format version %ld, and this segid reads up to %d", path, version, FORMAT_VERSION),
				errhint("Install the segid that wrote it, or a later one."));

	/* Writing it again checks the layout, the tag and the checksum at once. */
	if (max_id < 0 || strlen(data) != length || strcmp(data, contents(fence, max_id)) != 0)
		ereport(ERROR,
				errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("fence file \"%s\" is truncated or corrupt", path),
				errhint(HINT_REPLACE));
	return max_id;
}

static int64
read_file(const SegidFence *fence, bool must_exist)
{
	char *path = psprintf("%s.fence", fence->path);
	int fd = OpenTransientFile(path, O_RDONLY | PG_BINARY);
	char data[MAX_FILE_BYTES + 1];
	ssize_t length;

	if (fd < 0 && errno != ENOENT)
		report_file_error("open", path);
	if (fd < 0 && must_exist)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_FILE), errmsg("fence file \"%s\" is missing", path), errhint(HINT_REPLACE));
	if (fd < 0)
		return 0;

	length = read(fd, data, MAX_FILE_BYTES);
	if (length < 0)
		report_file_error("read", path);
	CloseTransientFile(fd);
	data[Max(length, 0)] = '\0';
	return parse(fence, path, data, length);
}

/* False when no fence is set. */
static bool
locate(SegidFence *fence, const char *tag)
{
	memset(fence, 0, sizeof(*fence));
	fence->lock = -1;
	if (segid_fence_directory[0] == '\0')
		return false;

	/* The same tag must find the same file after a restore into another encoding. */
	fence->tag = GetDatabaseEncoding() == PG_SQL_ASCII ? pstrdup(tag) : pg_server_to_any(tag, (int) strlen(tag), PG_UTF8);
	fence->path = psprintf("%s/%s", segid_fence_directory, file_name(fence->tag));
	return true;
}

/* It needs no lock, since a file is replaced in one step. */
bool
segid_fence_exists(const char *tag)
{
	SegidFence fence;

	return locate(&fence, tag) && access(psprintf("%s.fence", fence.path), F_OK) == 0;
}

static void
take_lock(SegidFence *fence, const char *tag)
{
	char *path;

	if (!locate(fence, tag))
		return;
	path = psprintf("%s.lock", fence->path);
	fence->lock = OpenTransientFile(path, O_RDWR | O_CREAT | PG_BINARY);
	if (fence->lock < 0)
		ereport(ERROR,
				errcode_for_file_access(),
				errmsg("could not use fence directory \"%s\": %m", segid_fence_directory),
				errhint(HINT_MEND));

	for (int attempt = 1; flock(fence->lock, LOCK_EX | LOCK_NB) != 0; attempt++)
	{
		if (errno != EWOULDBLOCK || attempt == LOCK_ATTEMPTS)
			report_file_error("lock", path);
		pg_usleep(LOCK_POLL_US);
	}
}

/*
 * Locks and reads a tag's fence. "must_exist" tells a lost file, an unmounted folder, or a setting
 * that a dump left behind, from a tag that is new to the fence.
 */
void
segid_fence_lock(SegidFence *fence, const char *tag, bool must_exist)
{
	take_lock(fence, tag);
	if (segid_fence_is_set(fence))
		fence->max_id = read_file(fence, must_exist);
	else if (must_exist)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the tag's last claim was fenced, and segid.fence_directory is not set"),
				errhint("Set it again. To go on without a fence, call segid_advance with a value above every ID ever issued."));
}

/* Returns once the new value is on disk. */
void
segid_fence_raise(SegidFence *fence, int64 max_id)
{
	char *temporary;
	char *data;
	int fd;

	Assert(max_id >= fence->max_id);
	if (!segid_fence_is_set(fence))
		return;

	temporary = psprintf("%s.new", fence->path);
	data = contents(fence, max_id);
	fd = OpenTransientFile(temporary, O_WRONLY | O_CREAT | O_TRUNC | PG_BINARY);
	if (fd < 0)
		report_file_error("create", temporary);
	/* A short write sets no errno. */
	errno = ENOSPC;
	if (write(fd, data, strlen(data)) != (ssize_t) strlen(data))
		report_file_error("write", temporary);
	if (CloseTransientFile(fd) != 0)
		report_file_error("close", temporary);
	(void) durable_rename(temporary, psprintf("%s.fence", fence->path), ERROR);
	fence->max_id = max_id;
}

void
segid_fence_unlock(SegidFence *fence)
{
	if (segid_fence_is_set(fence))
		CloseTransientFile(fence->lock);
	fence->lock = -1;
}

/* The lock file stays: someone may be waiting for it. */
void
segid_fence_remove(const char *tag)
{
	SegidFence fence;

	take_lock(&fence, tag);
	if (segid_fence_is_set(&fence))
	{
		char *path = psprintf("%s.fence", fence.path);

		if (unlink(path) != 0 && errno != ENOENT)
			report_file_error("remove", path);
	}
	segid_fence_unlock(&fence);
}
