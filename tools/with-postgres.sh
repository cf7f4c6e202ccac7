#!/usr/bin/env bash
# Run a command against another major version of PostgreSQL.
# Usage: tools/with-postgres.sh 18 make test
#
# The server comes from conda-forge, and is kept in a cache directory. The command runs in a
# copy of the checkout, build/postgres-18, so that each version keeps its own object files.
set -euo pipefail
cd "$(dirname "$0")/.."

if [ $# -lt 2 ] || [[ ! $1 =~ ^[0-9]+$ ]]; then
	echo "Usage: $0 MAJOR_VERSION COMMAND..." >&2
	exit 2
fi
version=$1
shift

# Root's servers run as nobody, who cannot enter root's home directory.
if [ "$(id -u)" -eq 0 ]; then
	cache=${STREAM_CACHE:-/var/cache/stream}
else
	cache=${STREAM_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/stream}
fi
prefix=$cache/postgres-$version

fetch_server() {
	local conda
	if ! conda=$(command -v micromamba || command -v mamba || command -v conda); then
		echo "PostgreSQL $version is fetched with micromamba, mamba or conda: please install one." >&2
		echo "Or, if you have that server, run: PG_CONFIG=/path/to/pg_config $*" >&2
		exit 1
	fi
	echo "Installing PostgreSQL $version in $prefix"
	rm -rf "$prefix"
	"$conda" create -q -y -p "$prefix" --override-channels -c conda-forge "postgresql=$version" >/dev/null
	# Build with the system's compiler and C library, not those that built the server.
	sed -i -e 's/^CC = .*/CC = gcc/' -e 's/ -Wmissing-variable-declarations//' \
		"$prefix/lib/pgxs/src/Makefile.global"
	[ -e /usr/include/xlocale.h ] ||
		sed -i '/^#define HAVE_XLOCALE_H/d' "$prefix/include/server/pg_config.h"
	touch "$prefix/.complete"
}

# Keeps the times of the sources, and the files that git ignores, so that make does the least.
copy_checkout() {
	local stale
	mkdir -p "$1"
	git ls-files --cached --others --exclude-standard | sort -u >"$1/.wanted"
	if [ -e "$1/.copied" ]; then
		comm -23 "$1/.copied" "$1/.wanted" | while read -r stale; do rm -f "$1/$stale"; done
	fi
	tar -c --ignore-failed-read -T "$1/.wanted" | tar -x -C "$1"
	mv "$1/.wanted" "$1/.copied"
}

umask 022
mkdir -p "$cache"
# These servers cannot be relocated, so the extension is installed into them: one user at a time.
exec 9>"$prefix.lock"
flock 9
[ -e "$prefix/.complete" ] || fetch_server "$@"
copy_checkout "build/postgres-$version"

# test/installation/test_upgrade.py starts from the caller's own server.
export STREAM_OLD_PG_CONFIG=${PG_CONFIG:-pg_config} STREAM_OLD_CHECKOUT=$PWD

# A calling make would pass its own PG_CONFIG on in these.
unset MAKEFLAGS MFLAGS

cd "build/postgres-$version"
PG_CONFIG=$prefix/bin/pg_config STREAM_IN_PLACE=1 "$@" 9>&-
