# shellcheck shell=bash
# Throwaway servers, by default reachable only through a socket under WORK.  They need
# install_segid first, and are stopped when the script ends.

# init_cluster FOLDER [INITDB OPTION...]
init_cluster() {
	quietly as_user initdb --pgdata="$1" --auth=trust --encoding=UTF8 --no-locale --no-sync "${@:2}" ||
		die "initdb failed"
}

# start_server NAME [SETTING=VALUE...]: starts a server whose data directory is
# WORK/NAME, creating it if there is none, and whose log is WORK/NAME.log.
# Its port is PORT, or else 5432.  Points psql and other clients at it.
start_server() {
	local data=$WORK/$1
	[[ -d $data ]] || init_cluster "$data"
	as_user mkdir -p "$data.socket"
	export PGHOST=$data.socket PGPORT=${PORT:-5432} PGUSER=$RUN_USER PGDATABASE=postgres
	printf '%s\n' "listen_addresses = ''" "port = $PGPORT" "unix_socket_directories = '$PGHOST'" "${@:2}" \
		>>"$data/postgresql.conf"
	if ! quietly as_user pg_ctl start --wait --pgdata="$data" --log="$data.log"; then
		cat "$data.log" >&2
		die "the server did not start"
	fi
}

# stop_server NAME [MODE]
stop_server() {
	quietly as_user pg_ctl stop --wait --pgdata="$WORK/$1" --mode="${2:-fast}"
}
