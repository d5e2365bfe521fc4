# shellcheck shell=bash
# What every script starts with: messages, a scratch folder, an unprivileged
# user, and cleaning up on any exit.  Source this file; it loads the others.
#
#   ROOT      the checkout
#   CACHE     downloaded servers and incremental builds
#   RUN       this run's scratch folder; readable by RUN_USER
#   WORK      the part of it that RUN_USER owns
#   RUN_USER  who runs servers: the caller, or nobody in place of root

set -euo pipefail
shopt -s nullglob
umask 022

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
CACHE=${SEGID_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/segid}
EXIT_HOOKS=()

# The calling make's variables must not reach our own builds, nor the caller's
# connection settings our clients.
unset MAKEFLAGS MFLAGS MAKELEVEL PGDATA PGDATABASE PGHOST PGHOSTADDR PGOPTIONS PGPORT PGSERVICE \
	PGSSLMODE PGTARGETSESSIONATTRS PGUSER PGCLIENTENCODING

say() {
	printf '== %s\n' "$*" >&2
}

die() {
	printf 'error: %s\n' "$*" >&2
	exit 1
}

# print_total PASSED FAILED SKIPPED: the last line of a test run, which .ci/run reads.
print_total() {
	local total="$1 passed, $2 failed"
	(($3 == 0)) || total+=", $3 skipped"
	echo "$total"
}

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
	local output status=0
	output=$("$@" 2>&1) || status=$?
	((status == 0)) || printf '%s\n' "$output" >&2
	return "$status"
}

# exclusively NAME COMMAND...: runs it while no other run holds that name.
exclusively() {
	mkdir -p "$CACHE/locks"
	{
		flock 9
		"${@:2}" 9>&-
	} 9>"$CACHE/locks/$1"
}

# as_user COMMAND...: runs a program as RUN_USER.  It starts in WORK, since the
# checkout may be unreadable to that user: see stage.
as_user() (
	local drop=()
	((EUID != 0)) || drop=(setpriv --reuid="$RUN_USER" --regid="$(id -g "$RUN_USER")" --clear-groups)
	cd "$WORK" && exec "${drop[@]}" env HOME="$WORK" TMPDIR="$WORK" USER="$RUN_USER" LOGNAME="$RUN_USER" "$@"
)

# stage PATH...: copies files or folders of the checkout to the same place under WORK.
stage() {
	tar -C "$ROOT" -cf - -- "$@" | as_user tar -xf -
}

# on_exit FUNCTION: calls it when the script ends, before servers are stopped.
on_exit() {
	EXIT_HOOKS=("$1" "${EXIT_HOOKS[@]}")
}

descendants() {
	local child
	for child in $(pgrep -P "$1"); do
		echo "$child"
		descendants "$child"
	done
}

# Servers detach from this script, so they are found by their data directories.
# A pid file may be stale or copied: trust it only if that process runs there.
stop_all_servers() {
	local pidfile pid
	while IFS= read -r -d '' pidfile; do
		pid=$(head -n 1 "$pidfile" 2>/dev/null) || continue
		[[ ! -d /proc/self || /proc/$pid/cwd -ef ${pidfile%/*} ]] || continue
		kill -QUIT "$pid" || continue
		kill -CONT "$pid"
		for _ in {1..200}; do
			[[ -e $pidfile ]] || break
			sleep 0.05
		done
	done < <(find "$WORK" -name postmaster.pid -print0)
}

clean_up() {
	local status=$? hook pid
	set +e
	trap '' INT TERM HUP PIPE
	for hook in "${EXIT_HOOKS[@]}"; do
		"$hook"
	done
	for pid in $(descendants $$); do
		kill "$pid"
	done 2>/dev/null
	wait
	stop_all_servers 2>/dev/null
	rm -rf "$RUN"
	exit "$status"
}

RUN_USER=$(id -un)
((EUID != 0)) || RUN_USER=nobody
RUN=$(mktemp -d "${TMPDIR:-/tmp}/segid.XXXXXX")
WORK=$RUN/work
trap clean_up EXIT
chmod 755 "$RUN"
# Servers trust whoever reaches their sockets, so nobody else may enter.
install -d -m 700 -o "$RUN_USER" "$WORK"
as_user test -w "$WORK" || die "user $RUN_USER cannot reach $WORK; set TMPDIR to a public folder"

# shellcheck source=scripts/lib/packages.sh
source "$ROOT/scripts/lib/packages.sh"
# shellcheck source=scripts/lib/build.sh
source "$ROOT/scripts/lib/build.sh"
# shellcheck source=scripts/lib/server.sh
source "$ROOT/scripts/lib/server.sh"
