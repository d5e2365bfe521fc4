/*
 * fence_file.c
 *		One tag's fence file: its name, its format and its lock.
 *
 * The fence is a copy of each tag's mark outside the database; fence.c explains its use. A tag's
 * file is NAME.fence in segid.fence_directory. NAME is the start of the tag, with "_" for all but
 * ASCII letters and digits, and then the tag's SHA-256. The file has four lines, of which the last
 * is a checksum of the others:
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

/* Returns NAME. Its first part is for people to read, and the hash makes it unique. */
static char *
file_name(const char *tag)
{
	bytea *hash = DatumGetByteaPP(DirectFunctionCall1(sha256_bytea, CStringGetTextDatum(tag)));
	size_t hash_bytes = VARSIZE_ANY_EXHDR(hash);
	char *name = palloc0(READABLE_NAME_BYTES + 1 + 2 * hash_bytes + 1);
	int length = 0;

	for (; length < READABLE_NAME_BYTES && tag[length] != '\0'; length++)
	{
		char byte = tag[length];
		bool is_plain = !IS_HIGHBIT_SET(byte) && isalnum((unsigned char) byte);

		name[length] = (char) (is_plain ? byte : '_');
	}
	name[length++] = '-';
	(void) hex_encode(VARDATA_ANY(hash), hash_bytes, name + length);
	return name;
}

/* Initializes "fence" with the path of a tag's files. Returns false if no fence is set. */
bool
segid_fence_locate(SegidFence *fence, const char *tag)
{
	bool uncommitted;
	int group;

	*fence = (SegidFence){.lock = -1};
	if (segid_fence_directory()[0] == '\0')
		return false;

	/* Use UTF-8, so that the tag finds the same file after a restore into another encoding. */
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

/* Returns the whole text of a tag's file for the value "max_id". */
static char *
format_contents(const SegidFence *fence, int64 max_id)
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

/* Checks a file's text. Sets "max_id" to its value, or to its format version if that is too new. */
static SegidFenceReadResult
parse_contents(const SegidFence *fence, const char *data, size_t length, int64 *max_id)
{
	const char *line = strstr(data, MAX_ID_LINE);

	*max_id = strncmp(data, MAGIC, strlen(MAGIC)) == 0 ? strtol(data + strlen(MAGIC), NULL, 10) : 0;
	if (*max_id > FORMAT_VERSION)
		return SEGID_FENCE_TOO_NEW;
	*max_id = line != NULL ? strtoi64(line + strlen(MAX_ID_LINE), NULL, 10) : -1;

	/* Formatting the value again checks the layout, the tag and the checksum at once. */
	if (*max_id < 0 || strlen(data) != length ||
		strcmp(data, format_contents(fence, *max_id)) != 0)
		return SEGID_FENCE_CORRUPT;
	return SEGID_FENCE_READ;
}

/*
 * Reads a tag's file into "max_id", and reports any trouble in the result instead of raising an
 * error. It needs no lock, since a file is replaced by a rename.
 */
SegidFenceReadResult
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
	return parse_contents(fence, data, length, max_id);
}

/*
 * Returns the value of a tag's file, or raises an error. A missing file counts as zero, unless
 * "must_exist" is set.
 */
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

/* Writes NAME.suffix. The caller syncs it and puts it in place with durable_rename. */
void
segid_fence_file_write(const SegidFence *fence, const char *suffix, int64 max_id)
{
	char *path = psprintf("%s.%s", fence->path, suffix);
	char *data = format_contents(fence, max_id);
	int file = OpenTransientFile(path, O_WRONLY | O_CREAT | O_TRUNC | PG_BINARY);

	if (file < 0)
		report_file_error("create", path);
	/* A short write sets no errno, and most likely means that the disk is full. */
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
