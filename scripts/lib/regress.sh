# shellcheck shell=bash
# Getting PostgreSQL's own regression scripts, which only Debian's source package has.

# Prints a deb-src entry for the Debian archive that apt is set up with.  It is the main one, since
# the security archive may lack the source.
source_entry() {
	local codename
	codename=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
	apt-get indextargets --format "deb-src \$(REPO_URI) $codename main" \
		'Origin: Debian' "Release: $codename" 'Component: main' | sed -n 1p
}

# fetch_regress_scripts PACKAGE DESTINATION: apt gets its own list and folders, so that the
# machine's stay as they are.
fetch_regress_scripts() {
	local folder=$RUN/source apt
	[[ ! -d $2 ]] || return 0
	say "fetching the source of Debian's $1, for its regression scripts"
	mkdir -p "$folder"/{lists/partial,cache,parts}
	source_entry >"$folder/sources.list"
	[[ -s $folder/sources.list ]] || die "apt knows no Debian archive: run apt-get update"
	apt=(apt-get -q -o Dir::Etc::SourceList="$folder/sources.list" -o Dir::Etc::SourceParts="$folder/parts"
		-o Dir::State::Lists="$folder/lists" -o Dir::Cache="$folder/cache")
	quietly "${apt[@]}" update || die "could not read the archive's list of source packages"
	(cd "$folder" && quietly "${apt[@]}" source --download-only "$1") || die "could not download the source of $1"

	rm -rf "$2.new"
	mkdir -p "$2.new"
	tar -C "$2.new" -xf "$folder/$1"_*.orig.tar.bz2 --no-same-owner --strip-components=4 --wildcards \
		'*/src/test/regress/sql' '*/src/test/regress/data'
	mv "$2.new" "$2"
	rm -rf "$folder"
}

# need_regress_scripts FOLDER: copies sql/ and data/ there, fetching them once.  They are those of
# the PostgreSQL that this Debian release ships.
need_regress_scripts() {
	local package
	is_debian || die "PostgreSQL's regression scripts come from Debian's archive, so this needs Debian"
	need_packages bzip2
	if [[ -z $(source_entry) ]] && can_install; then
		say "updating Debian's package lists"
		exclusively apt apt_get update
	fi
	package=postgresql-$(debian_major)
	exclusively regress fetch_regress_scripts "$package" "$CACHE/regress-$package"
	# RUN_USER may be unable to reach CACHE.
	cp -R "$CACHE/regress-$package" "$1"
}
