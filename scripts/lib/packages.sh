# shellcheck shell=bash
# Getting what a script needs: Debian packages, and a PostgreSQL to build against.

SUPPORTED_MAJORS=(15 16 17 18)
APT_LOCK_WAIT_S=600

is_debian() {
	command -v apt-get >/dev/null && command -v dpkg-query >/dev/null
}

as_root() {
	if ((EUID == 0)); then
		"$@"
	else
		sudo "$@"
	fi
}

can_install() {
	((EUID == 0)) || command -v sudo >/dev/null
}

apt_get() {
	quietly as_root env DEBIAN_FRONTEND=noninteractive apt-get -q -y -o DPkg::Lock::Timeout="$APT_LOCK_WAIT_S" "$@"
}

is_installed() {
	[[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]
}

# Debian's server packages create and start a cluster unless told not to.  The
# setting is ours only while apt runs.
NO_CLUSTER_CONF=/etc/postgresql-common/createcluster.d/segid-no-cluster.conf

allow_system_cluster() {
	[[ ! -e $NO_CLUSTER_CONF ]] || as_root rm -f "$NO_CLUSTER_CONF"
}

# Prints those of the packages that are not installed.
missing_packages() {
	local name
	for name; do
		is_installed "$name" || echo "$name"
	done
}

install_missing_packages() {
	local missing
	mapfile -t missing < <(missing_packages "$@")
	# Another run may have just installed them.
	((${#missing[@]} > 0)) || return 0
	can_install || die "ask an administrator to run: apt-get install ${missing[*]}"

	say "installing Debian packages: ${missing[*]}"
	apt_get update || say "apt-get update failed; trying with the lists at hand"
	if [[ " ${missing[*]} " =~ \ postgresql-[0-9]+\  ]]; then
		on_exit allow_system_cluster
		as_root mkdir -p "${NO_CLUSTER_CONF%/*}"
		echo 'create_main_cluster = false' | as_root tee "$NO_CLUSTER_CONF" >/dev/null
	fi
	apt_get install --no-install-recommends "${missing[@]}" || die "could not install: ${missing[*]}"
	allow_system_cluster
}

# need_packages NAME...: installs those of the Debian packages that are missing.
need_packages() {
	if ! is_debian; then
		say "this needs the equivalents of these Debian packages: $*"
	elif [[ -n $(missing_packages "$@") ]]; then
		exclusively apt install_missing_packages "$@"
	fi
}

# unpack_program PROGRAM PACKAGE: puts it in CACHE/programs.  Later Debian
# releases may have given the program a package of its own name.
unpack_program() {
	local program=$1 package=$2 folder=$RUN/unpack-$1
	[[ ! -x $CACHE/programs/$program ]] || return 0
	say "unpacking $program from Debian's package"
	! can_install || apt_get update || say "apt-get update failed; trying with the lists at hand"
	[[ $(apt-cache show "$program" 2>/dev/null) != Package:* ]] || package=$program
	mkdir -p "$folder" "$CACHE/programs"
	(cd "$folder" && quietly apt-get download "$package") || die "could not download $package"
	dpkg-deb --extract "$folder"/*.deb "$folder/files"
	mv "$folder/files/usr/bin/$program" "$CACHE/programs/$program.new"
	mv "$CACHE/programs/$program.new" "$CACHE/programs/$program"
	rm -rf "$folder"
}

# need_programs PROGRAM[:PACKAGE]...: puts self-contained programs on PATH.
# Their packages are only unpacked, since installing them would start services.
need_programs() {
	local wanted program
	for wanted; do
		program=${wanted%:*}
		! command -v "$program" >/dev/null || continue
		is_debian || die "this needs $program on PATH"
		exclusively apt unpack_program "$program" "${wanted#*:}"
		# RUN_USER may be unable to reach CACHE.
		mkdir -p "$RUN/programs"
		ln "$CACHE/programs/$program" "$RUN/programs/" 2>/dev/null || cp "$CACHE/programs/$program" "$RUN/programs/"
		[[ $PATH == *:$RUN/programs ]] || PATH+=:$RUN/programs
	done
}

# unpack_package PACKAGE: puts its files in CACHE/unpacked, and installs what it depends on.
unpack_package() {
	local package=$1 folder=$CACHE/unpacked/$1
	# The cache may be older than the machine.
	if [[ -d $folder && $(LC_ALL=C apt-get satisfy --simulate --no-install-recommends "$(<"$folder/depends")") == *' 0 newly installed'* ]]; then
		return 0
	fi
	can_install || die "ask an administrator to run: apt-get install $package"
	say "unpacking Debian's $package into $folder, and installing what it depends on"
	apt_get update || say "apt-get update failed; trying with the lists at hand"
	(cd "$RUN" && quietly apt-get download "$package") || die "could not download $package"
	rm -rf "$folder" "$folder.new"
	mkdir -p "$folder.new"
	dpkg-deb --extract "$RUN/$package"_*.deb "$folder.new"
	dpkg-deb --field "$RUN/$package"_*.deb Depends >"$folder.new/depends"
	apt_get satisfy --no-install-recommends "$(<"$folder.new/depends")" || die "could not install what $package depends on"
	mv "$folder.new" "$folder"
}

# need_unpacked PROGRAM: puts on PATH a program whose package, of the same name, depends on
# others and would start a service if it were installed.
need_unpacked() {
	local copy=$RUN/unpacked-$1
	PATH+=:/usr/sbin
	! command -v "$1" >/dev/null || return 0
	is_debian || die "this needs $1 on PATH"
	exclusively apt unpack_package "$1"
	# RUN_USER may be unable to reach CACHE.
	cp -R "$CACHE/unpacked/$1/usr" "$copy"
	PATH+=:$copy/bin:$copy/sbin
	[[ ! -d $copy/lib/python3 ]] || export PYTHONPATH=$copy/lib/python3/dist-packages${PYTHONPATH:+:$PYTHONPATH}
}

# Prints the major version that this Debian release ships.
debian_major() {
	apt-cache depends postgresql 2>/dev/null | sed -n 's/.*Depends: postgresql-\([0-9]*\)$/\1/p' | head -n 1
}

# Prints the major to use when none is asked for: an installed one, else Debian's.
default_major() {
	local major
	for major in "${SUPPORTED_MAJORS[@]}"; do
		if [[ -x /usr/lib/postgresql/$major/bin/postgres ]]; then
			echo "$major"
			return
		fi
	done
	if [[ -z $(debian_major) ]] && can_install; then
		say "updating Debian's package lists"
		exclusively apt apt_get update
	fi
	major=$(debian_major)
	echo "${major:-${SUPPORTED_MAJORS[0]}}"
}

debian_has() {
	is_debian && { is_installed "postgresql-$1" || [[ $(default_major) == "$1" ]]; }
}

# conda_create PREFIX ARGUMENT...
conda_create() {
	quietly micromamba create --yes --prefix "$@"
}

# need_conda_python PACKAGE...: sets CONDA_PYTHON to a Python with conda-forge's current releases of them.
need_conda_python() {
	command -v micromamba >/dev/null || die "current releases of $* come from conda-forge: install micromamba"
	say "installing $* from conda-forge"
	exclusively conda conda_create "$RUN/python" --override-channels --channel conda-forge python "$@" ||
		die "could not install $*"
	# shellcheck disable=SC2034
	CONDA_PYTHON=$RUN/python/bin/python
}

# fetch_conda_server MAJOR PREFIX
fetch_conda_server() {
	[[ ! -e $2/.complete ]] || return 0
	say "installing PostgreSQL $1 from conda-forge into $2"
	rm -rf "$2"
	conda_create "$2" --override-channels --channel conda-forge "postgresql=$1" || die "could not install PostgreSQL $1"
	touch "$2/.complete"
}

# find_conda_server MAJOR: sets SERVER_CONFIG to conda-forge's build, fetching it once.
find_conda_server() {
	local prefix=$CACHE/postgresql-$1
	command -v micromamba >/dev/null ||
		die "PostgreSQL $1 comes from conda-forge here: install micromamba, or set PG_CONFIG to a server of your own"
	exclusively conda fetch_conda_server "$1" "$prefix"
	SERVER_CONFIG=$prefix/bin/pg_config
}

check_major() {
	[[ " ${SUPPORTED_MAJORS[*]} " == *" $1 "* ]] || die "PostgreSQL \"$1\" is not one of: ${SUPPORTED_MAJORS[*]}"
}

# Sets SERVER_CONFIG to the pg_config to build against, and PG_MAJOR.  It obeys
# PG_CONFIG, then PG.
find_server() {
	local major=${PG:-} packages=(gcc make libc6-dev libssl-dev procps)

	[[ -z $major ]] || check_major "$major"
	if [[ -n ${PG_CONFIG:-} ]]; then
		SERVER_CONFIG=$(command -v "$PG_CONFIG") || die "PG_CONFIG=$PG_CONFIG is not a program"
		SERVER_CONFIG=$(realpath -s "$SERVER_CONFIG")
		need_packages "${packages[@]}"
	elif [[ ${SANITIZE:-} == 1 ]]; then
		# Debian's server hangs when ASan is preloaded.
		need_packages "${packages[@]}"
		find_conda_server "${major:-${SUPPORTED_MAJORS[-1]}}"
	elif [[ -z $major ]] && ! is_debian; then
		need_packages "${packages[@]}" postgresql postgresql-server-dev-all libpq-dev
		SERVER_CONFIG=$(command -v pg_config) || die "pg_config is not on PATH: set PG_CONFIG, or PG to use conda-forge"
	elif debian_has "${major:=$(default_major)}"; then
		need_packages "${packages[@]}" "postgresql-$major" "postgresql-server-dev-$major" libpq-dev libkrb5-dev
		SERVER_CONFIG=/usr/lib/postgresql/$major/bin/pg_config
	else
		need_packages "${packages[@]}"
		find_conda_server "$major"
	fi

	PG_MAJOR=$("$SERVER_CONFIG" --version | sed 's/^PostgreSQL \([0-9]*\).*/\1/')
	((PG_MAJOR >= SUPPORTED_MAJORS[0])) || die "segid needs PostgreSQL ${SUPPORTED_MAJORS[0]} or later, not $PG_MAJOR"
}
