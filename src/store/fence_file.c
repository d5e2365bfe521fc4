/*
 * fence_file.c
 *		One tag's fence file: its name, its format and its lock.
 *
 * A tag's file is NAME.fence in segid.fence_directory. NAME is the start of the tag with anything
 * unusual replaced, and then its SHA-256. The file holds four lines, the last a checksum of the
 * three before it:
 *
 *		segid fence 1
 *		tag order_id
 *		max_id 2000
 *		crc32c 1a2b3c4d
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
#include "store/citus.h"
#include "store/fence_file.h"

#define MAGIC "segid fence "
#define FORMAT_VERSION 1
#define MAX_ID_LINE "\nmax_id "
#define READABLE_NAME_BYTES 40
#define MAX_FILE_BYTES 2048
#define LOCK_ATTEMPTS 20
#define LOCK_POLL_US 500

#define HINT_REPLACE \
	"Put the fence file back. If it is lost, remove what is left of it and call segid_resume with a past above every ID ever issued."

static char *
file_name(const char *tag)
{
	bytea *hash = DatumGetByteaPP(DirectFunctionCall1(sha256_bytea, CStringGetTextDatum(tag)));
	size_t hash_bytes = VARSIZE_ANY_EXHDR(hash);
	char *name = palloc0(READABLE_NAME_BYTES + 1 + 2 * hash_bytes + 1);
	int length = 0;

	for (; length < READABLE_NAME_BYTES && tag[length] != '\0'; length++)
		name[length] = (char) (!IS_HIGHBIT_SET(tag[length]) && isalnum((unsigned char) tag[length])
								   ? tag[length]
								   : '_');
	name[length++] = '-';
	(void) hex_encode(VARDATA_ANY(hash), hash_bytes, name + length);
	return name;
}

/* Finds where a tag's files are. False when no fence is set. */
bool
segid_fence_locate(SegidFence *fence, const char *tag)
{
	bool uncommitted;
	int group;

	*fence = (SegidFence){.lock = -1};
	if (segid_fence_directory()[0] == '\0')
		return false;

	/* The same tag must find the same file after a restore into another encoding. */
	fence->tag = pstrdup(GetDatabaseEncoding() == PG_SQL_ASCII
							 ? tag
							 : pg_server_to_any(tag, (int) strlen(tag), PG_UTF8));
	fence->path = psprintf("%s/%s", segid_fence_directory(), file_name(fence->tag));

	/* The nodes of a Citus cluster share the setting, and each has a mark of its own. */
	group = segid_citus_tag_group(tag, &uncommitted);
	if (group > 0)
		fence->path = psprintf("%s-%d", fence->path, group);
	return true;
}

static char *
contents(const SegidFence *fence, int64 max_id)
{
	char *body = psprintf(MAGIC "%d\ntag %s" MAX_ID_LINE "%lld\n", FORMAT_VERSION, fence->tag,
						  (long long) max_id);
	pg_crc32c crc;

	INIT_CRC32C(crc);
	COMP_CRC32C(crc, body, strlen(body));
	FIN_CRC32C(crc);
	return psprintf("%scrc32c %08x\n", body, crc);
}

static void
report_file_error(const char *verb, const char *path)
{
	ereport(ERROR,
			errcode_for_file_access(),
			errmsg("could not %s fence file \"%s\": %m", verb, path),
			errhint(SEGID_HINT_MEND_FENCE));
}

/* Sets "max_id" to the file's value, or to its format version if that is too new. */
static SegidFenceFile
parse(const SegidFence *fence, const char *data, size_t length, int64 *max_id)
{
	const char *line = strstr(data, MAX_ID_LINE);

	*max_id = strncmp(data, MAGIC, strlen(MAGIC)) == 0 ? strtol(data + strlen(MAGIC), NULL, 10) : 0;
	if (*max_id > FORMAT_VERSION)
		return SEGID_FENCE_TOO_NEW;
	*max_id = line != NULL ? strtoi64(line + strlen(MAX_ID_LINE), NULL, 10) : -1;

	/* Writing it again checks the layout, the tag and the checksum at once. */
	if (*max_id < 0 || strlen(data) != length || strcmp(data, contents(fence, *max_id)) != 0)
		return SEGID_FENCE_CORRUPT;
	return SEGID_FENCE_READ;
}

/* Raises no error. It needs no lock, since a file is replaced in one step. */
SegidFenceFile
segid_fence_file_read(const SegidFence *fence, int64 *max_id)
{
	int file = BasicOpenFile(psprintf("%s.fence", fence->path), O_RDONLY | PG_BINARY);
	char data[MAX_FILE_BYTES + 1];
	ssize_t length;
	int read_errno;

	*max_id = 0;
	if (file < 0)
		return errno == ENOENT ? SEGID_FENCE_MISSING : SEGID_FENCE_UNREADABLE;
	length = read(file, data, MAX_FILE_BYTES);
	read_errno = errno;
	close(file);
	errno = read_errno;
	if (length < 0)
		return SEGID_FENCE_UNREADABLE;
	data[length] = '\0';
	return parse(fence, data, length, max_id);
}

/* The file's value, or an error. Zero for a missing file that need not exist. */
int64
segid_fence_file_require(const SegidFence *fence, bool must_exist)
{
	char *path = psprintf("%s.fence", fence->path);
	int64 max_id;

	switch (segid_fence_file_read(fence, &max_id))
	{
		case SEGID_FENCE_READ:
			break;
		case SEGID_FENCE_MISSING:
			if (must_exist)
				ereport(ERROR,
						errcode(ERRCODE_UNDEFINED_FILE),
						errmsg("fence file \"%s\" is missing", path),
						errhint(HINT_REPLACE));
			break;
		case SEGID_FENCE_UNREADABLE:
			report_file_error("read", path);
			break;
		case SEGID_FENCE_CORRUPT:
			ereport(ERROR,
					errcode(ERRCODE_DATA_CORRUPTED),
					errmsg("fence file \"%s\" is truncated or corrupt", path),
					errhint(HINT_REPLACE));
			break;
		case SEGID_FENCE_TOO_NEW:
			ereport(ERROR,
					errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("fence file \"%s\" has format version %lld, and this segid reads up to %d",
						   path, (long long) max_id, FORMAT_VERSION),
					errhint("Install the segid that wrote it, or a later one."));
			break;
	}
	return max_id;
}

/* Writes a file beside the tag's own, for the caller to rename. */
void
segid_fence_file_write(const SegidFence *fence, const char *suffix, int64 max_id)
{
	char *path = psprintf("%s.%s", fence->path, suffix);
	char *data = contents(fence, max_id);
	int file = OpenTransientFile(path, O_WRONLY | O_CREAT | O_TRUNC | PG_BINARY);

	if (file < 0)
		report_file_error("create", path);
	/* A short write sets no errno. */
	errno = ENOSPC;
	if (write(file, data, strlen(data)) != (ssize_t) strlen(data))
		report_file_error("write", path);
	if (CloseTransientFile(file) != 0)
		report_file_error("close", path);
}

/* Locks an open lock file, trying for a few milliseconds. On failure, errno tells why. */
bool
segid_fence_file_lock(int file)
{
	for (int attempt = 1; flock(file, LOCK_EX | LOCK_NB) != 0; attempt++)
	{
		if (errno != EWOULDBLOCK || attempt == LOCK_ATTEMPTS)
			return false;
		pg_usleep(LOCK_POLL_US);
	}
	return true;
}
