# shellcheck shell=bash
# Building the extension outside the checkout, and installing it into a copy of
# the server that only this run sees.

SANITIZER_FLAGS=('-fsanitize=address,undefined' -fno-sanitize-recover=all -fno-omit-frame-pointer -g)

# Prints the prefix of SERVER_CONFIG if conda installed it, else fails.
conda_prefix() {
	local prefix
	prefix=$(dirname "$("$SERVER_CONFIG" --bindir)")
	[[ -d $prefix/conda-meta ]] && echo "$prefix"
}

# Sets MAKE_ARGS for SERVER_CONFIG, obeying WERROR, SANITIZE and COVERAGE.
choose_make_args() {
	local cflags
	cflags=$("$SERVER_CONFIG" --cflags)
	MAKE_ARGS=(PG_CONFIG="$SERVER_CONFIG")

	if conda_prefix >/dev/null; then
		# conda's servers were built with a newer compiler and an older libc than ours.
		MAKE_ARGS+=(CC=gcc)
		cflags="${cflags/-Wmissing-variable-declarations/} -g -idirafter shim"
	fi
	[[ ${WERROR:-} != 1 ]] || cflags+=' -Werror'
	[[ ${COVERAGE:-} != 1 ]] || cflags+=' --coverage'
	# -fwrapv would hide signed overflow from UBSan.
	[[ ${SANITIZE:-} != 1 ]] || cflags+=" ${SANITIZER_FLAGS[*]} -fno-wrapv -DUSE_ASSERT_CHECKING"
	MAKE_ARGS+=(CFLAGS="$cflags")
}

# Sets BUILD to a folder that is kept for this checkout, server and set of flags.
choose_build_folder() {
	local key
	key=$(echo "$ROOT ${MAKE_ARGS[*]} $("$SERVER_CONFIG" --version)" | cat - "$ROOT/Makefile" | sha256sum)
	BUILD=$CACHE/build/$PG_MAJOR-${key:0:16}
}

# Links, not VPATH, which would pick up objects left in the checkout by a plain make.
link_sources() {
	local file
	mkdir -p "$BUILD/shim"
	echo '#include <locale.h>' >"$BUILD/shim/xlocale.h"
	find "$BUILD" -type l -delete
	for file in "$ROOT"/{Makefile,segid.control,segid--{1.0,1.1,1.0--1.1}.sql,src/sql,src/*.[ch],src/*/*.[ch]}; do
		file=${file#"$ROOT/"}
		[[ $file != */* || -d $BUILD/${file%/*} ]] || mkdir -p "$BUILD/${file%/*}"
		ln -s "$ROOT/$file" "$BUILD/$file"
	done
}

# A server finds its libraries relative to its executable, so the programs are
# copied and the rest is linked in the same layout.
copy_server() {
	local copy=$1 bindir dir
	bindir=$("$SERVER_CONFIG" --bindir)
	mkdir -p "$copy$bindir"
	# By name, since on some systems this folder is /usr/bin.
	cp -L "$bindir"/{postgres,initdb,psql,pgbench,pg_*,{create,drop}{db,user},{cluster,reindex,vacuum}db} "$copy$bindir"
	for dir in "$("$SERVER_CONFIG" --pkglibdir)" "$("$SERVER_CONFIG" --sharedir)"; do
		mkdir -p "$copy$dir"
		cp -Rsn "$dir/." "$copy$dir"
	done
	# The second is most often inside the first.
	for dir in "$("$SERVER_CONFIG" --includedir)" "$("$SERVER_CONFIG" --includedir-server)"; do
		[[ ! -e $copy$dir ]] || continue
		mkdir -p "$copy${dir%/*}"
		ln -s "$dir" "$copy$dir"
	done
	PG_PREFIX=$(dirname "$copy$bindir")
}

# conda's programs have their prefix written into them, so the same packages are
# installed again from micromamba's cache, mostly as hard links.
copy_conda_server() {
	local copy=$1 prefix=$2 base
	micromamba env export --explicit --prefix "$prefix" >"$copy.txt"
	# With the real HOME, every copy would stay in the user's list of environments.
	base=$(micromamba info --base)
	(
		export HOME=$RUN MAMBA_ROOT_PREFIX=/${base#*/}
		exclusively conda conda_create "$copy" --file "$copy.txt"
	) || die "could not copy $prefix"
	# Extensions that were built into it are in no package.
	cp -Rn "$prefix"/share/extension/. "$copy/share/extension"
	find "$prefix/lib" -maxdepth 1 -type f -name '*.so' ! -name 'segid*' -exec cp -n -t "$copy/lib" {} +
	PG_PREFIX=$copy
}

# Only the server gets the ASan runtime: it would slow every client down.
# To time the release of memory its allocator reads the clock, which deadlocks with libfaketime.
preload_sanitizer() {
	local server=$PG_PREFIX/bin/postgres
	as_user mkdir -p sanitizer
	mv "$server" "$server.real"
	cat >"$server" <<-EOF
		#!/bin/bash
		export LD_PRELOAD="$(gcc -print-file-name=libasan.so) \${LD_PRELOAD:-}"
		export ASAN_OPTIONS=detect_leaks=0:detect_stack_use_after_return=0:abort_on_error=1:log_path=$WORK/sanitizer/report
		ASAN_OPTIONS+=:allocator_release_to_os_interval_ms=-1
		export UBSAN_OPTIONS=print_stacktrace=1:abort_on_error=1:log_path=$WORK/sanitizer/report
		exec -a "\$0" "\$0.real" "\$@"
	EOF
	chmod 755 "$server"
}

# Sets PG_PREFIX to a private copy of the server of SERVER_CONFIG.
make_private_server() {
	local copy=$RUN/pg$PG_MAJOR prefix
	[[ ! -e $copy ]] || die "this run has a PostgreSQL $PG_MAJOR already"
	if prefix=$(conda_prefix); then
		copy_conda_server "$copy" "$prefix"
	else
		copy_server "$copy"
	fi
	[[ $("$PG_PREFIX/bin/pg_config" --pkglibdir) == "$(realpath "$copy")"/* ]] ||
		die "the server of $SERVER_CONFIG cannot be moved; use make install and make installcheck with it"
	# An installed segid must not show through.
	find "$copy" -type l -name 'segid*' -delete
	[[ ${SANITIZE:-} != 1 ]] || preload_sanitizer
}

build_and_install() {
	link_sources
	# Always link: make cannot see that a source file has gone.
	rm -f "$BUILD"/segid*.so
	make -s -C "$BUILD" -j "$(nproc)" "${MAKE_ARGS[@]}" install \
		pkglibdir="$("$PG_PREFIX/bin/pg_config" --pkglibdir)" \
		datadir="$("$PG_PREFIX/bin/pg_config" --sharedir)" >&2 || die "the build failed"
}

# Finds a server, builds the extension and installs it in a private copy of that
# server.  Sets PG_MAJOR and PG_PREFIX, and puts PG_PREFIX/bin first on PATH.
install_segid() {
	find_server
	choose_make_args
	choose_build_folder
	say "building for $("$SERVER_CONFIG" --version)"
	make_private_server
	exclusively "build-${BUILD##*/}" build_and_install
	PATH=$PG_PREFIX/bin:$PATH
}
