# shellcheck shell=bash
# The builds of segid that the upgrade tests install beside today's: see
# test/perl/SegidTest/Prefix.pm.  These need install_segid first.

RELEASE_1_0_COMMIT=84e1234
RELEASE_1_1_COMMIT=a16cb5b
OTHER_LAYOUT=9999

# compile_release FOLDER COMMIT: does nothing if an earlier run has.
compile_release() {
	local folder=$1 commit=$2
	[[ ! -e $folder/.complete ]] || return 0
	say "building commit $commit for $("$SERVER_CONFIG" --version)"
	rm -rf "$folder"
	mkdir -p "$folder"
	git -C "$ROOT" archive "$commit" | tar -C "$folder" -xf - || die "could not unpack commit $commit"
	cp -R "$BUILD/shim" "$folder"
	make -s -C "$folder" -j "$(nproc)" "${MAKE_ARGS[@]}" >&2 || die "commit $commit does not build"
	touch "$folder/.complete"
}

# stage_release NAME COMMIT FOLDER: puts a release's libraries and scripts in FOLDER/NAME.
stage_release() {
	local name=$1 commit=$2 target=$3/$1 key folder
	key=$(echo "$commit ${MAKE_ARGS[*]} $("$SERVER_CONFIG" --version)" | sha256sum)
	folder=$CACHE/build/release-$name-$PG_MAJOR-${key:0:16}
	exclusively "build-${folder##*/}" compile_release "$folder" "$commit"
	mkdir -p "$target"
	cp "$folder"/{segid*.so,segid.control,segid--*.sql} "$target"
}

# stage_other_layout FOLDER: today's library, but for the number of its shared memory layout.
stage_other_layout() {
	local target=$1/other-layout
	exclusively "build-${BUILD##*/}" cp -a "$BUILD" "$target"
	rm "$target"/{src/shmem/area.o,segid.so}
	make -s -C "$target" "${MAKE_ARGS[@]}" "PG_CFLAGS=-DSEGID_LAYOUT=$OTHER_LAYOUT" segid.so >&2 ||
		die "the build with another layout failed"
}

# Fails in a release archive and in a shallow clone, which lack the commits of the releases.
has_releases() {
	local commit
	[[ -e $ROOT/.git ]] || return 1
	need_packages git
	for commit in "$RELEASE_1_0_COMMIT" "$RELEASE_1_1_COMMIT"; do
		git -C "$ROOT" cat-file -e "$commit^{commit}" 2>/dev/null || return 1
	done
}

# Makes every such build for the server that was last installed, in SEGID_BUILDS/MAJOR.
# Without the releases it leaves SEGID_BUILDS unset, and the tests that need them skip themselves.
stage_builds() {
	if ! has_releases; then
		say "the git history of releases 1.0 and 1.1 is missing, so the tests against them are skipped"
		return 0
	fi
	export SEGID_BUILDS=$RUN/builds
	stage_release 1.0 "$RELEASE_1_0_COMMIT" "$SEGID_BUILDS/$PG_MAJOR"
	stage_release 1.1 "$RELEASE_1_1_COMMIT" "$SEGID_BUILDS/$PG_MAJOR"
	stage_other_layout "$SEGID_BUILDS/$PG_MAJOR"
}
