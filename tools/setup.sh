#!/usr/bin/env bash
# Install the Debian or Ubuntu packages that a make goal needs and that are missing.
# Usage: tools/setup.sh run|test|lint|dist|deb
set -euo pipefail

pg_config=${PG_CONFIG:-pg_config}
packages=()

need() { # PACKAGE COMMAND...: install the package unless the command succeeds
	local package=$1
	shift
	"$@" >/dev/null 2>&1 || packages+=("$package")
}

as_root() {
	if [ "$(id -u)" -eq 0 ]; then
		env DEBIAN_FRONTEND=noninteractive "$@"
	else
		sudo env DEBIAN_FRONTEND=noninteractive "$@"
	fi
}

install_packages() {
	[ ${#packages[@]} -gt 0 ] || return 0
	if ! command -v apt-get >/dev/null || { [ "$(id -u)" -ne 0 ] && ! command -v sudo >/dev/null; }; then
		echo "Please install these packages, or their equivalents: ${packages[*]}" >&2
		exit 1
	fi
	echo "Installing ${packages[*]}"
	as_root apt-get update -qq
	as_root apt-get install -y -qq --no-install-recommends "${packages[@]}" >/dev/null
	packages=()
}

has_server() {
	local server
	for server in "$("$pg_config" --bindir)"/postgres /usr/lib/postgresql/*/bin/postgres; do
		[ ! -x "$server" ] || return 0
	done
	return 1
}

has_header() {
	gcc -E -include "$1" -xc /dev/null
}

in_debian() { # PACKAGE: can apt install it beside what is here?
	apt-get install -s --no-remove "$1" >/dev/null 2>&1
}

has_node_pg() {
	NODE_PATH=examples/clients/node_modules:/usr/share/nodejs node -e 'require("pg")' 2>/dev/null
}

need python3 test -x /usr/bin/python3
if [ "$1" = dist ]; then
	need git command -v git
	install_packages
	exit
fi

need gcc command -v gcc
need libc6-dev test -e /usr/include/stdio.h
need postgresql has_server
need librdkafka-dev has_header librdkafka/rdkafka.h
# Any of Debian's flavours of libcurl will do, and they conflict with each other.
need libcurl4-openssl-dev has_header curl/curl.h
case $1 in
run)
	need kcat command -v kcat
	;;
test)
	need kcat command -v kcat
	need openssl command -v openssl
	need python3-pytest /usr/bin/python3 -c 'import pytest'
	need python3-pytest-xdist /usr/bin/python3 -c 'import xdist'
	need python3-psycopg /usr/bin/python3 -c 'import psycopg'
	need nodejs command -v node
	need python3-psycopg2 /usr/bin/python3 -c 'import psycopg2'
	need python3-alembic /usr/bin/python3 -c 'import alembic'
	need python3-django /usr/bin/python3 -c 'import django'
	need graphviz command -v dot
	need diffutils command -v diff
	need git command -v git
	if command -v dpkg >/dev/null; then
		need dpkg-dev command -v dpkg-shlibdeps
	fi
	;;
deb)
	need dpkg-dev command -v dpkg-shlibdeps
	;;
lint)
	need python3-psycopg /usr/bin/python3 -c 'import psycopg'
	need clang-format command -v clang-format
	need cppcheck command -v cppcheck
	need flake8 /usr/bin/python3 -c 'import flake8'
	need mypy /usr/bin/python3 -c 'import mypy'
	need shellcheck command -v shellcheck
	;;
esac
install_packages

# The headers must be those of the server, whose version is known only now.
if [ ! -e "$("$pg_config" --includedir-server 2>/dev/null)/postgres.h" ]; then
	version=$(find /usr/lib/postgresql -path '*/bin/postgres' | cut -d/ -f5 | sort -n | tail -n 1)
	packages=("postgresql-server-dev-$version")
	install_packages
fi

version=$("$pg_config" --version | sed -E 's/^PostgreSQL ([0-9]+).*/\1/')
if [ "$version" -lt 15 ]; then
	echo "stream needs PostgreSQL 15 or later, but $pg_config is from version $version." >&2
	echo "Install a later one and set PG_CONFIG to its pg_config." >&2
	exit 1
fi

[ "$1" = test ] || exit 0

# The tests compare our sketches with the first two, and run beside the others, where they can
# be had. A package's name lacks the extension's "pg_".
for extension in hll tdigest pgaudit pg_cron pg_partman pg_repack; do
	peer=${extension#pg_}
	if [ ! -e "$("$pg_config" --sharedir)/extension/$extension.control" ] &&
		[ "$("$pg_config" --bindir)" = "/usr/lib/postgresql/$version/bin" ] &&
		in_debian "postgresql-$version-$peer"; then
		packages+=("postgresql-$version-$peer")
	fi
done
if ! has_node_pg && in_debian node-pg; then
	packages+=(node-pg)
fi
install_packages

# Installing these would start servers that listen on every address, so they are only unpacked.
# test/examples/test_monitoring.py looks for them here.
unpacked=${XDG_CACHE_HOME:-$HOME/.cache}/stream/unpacked
for package in prometheus prometheus-postgres-exporter; do
	if ! command -v $package >/dev/null && [ ! -x "$unpacked/usr/bin/$package" ] && in_debian $package; then
		echo "Unpacking $package in $unpacked"
		mkdir -p "$unpacked"
		(cd "$unpacked" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" $package &&
			dpkg -x "$package"_*.deb . && rm "$package"_*.deb)
	fi
done

# Debian's node-pg does not go with a Node from elsewhere, which brings its own npm.
if ! has_node_pg && command -v npm >/dev/null; then
	npm install --silent --no-audit --no-fund --no-package-lock --prefix examples/clients
fi

# Debian has no Drizzle. test/examples/test_migration_tools.py looks for it here, and can do without.
drizzle=${XDG_CACHE_HOME:-$HOME/.cache}/stream/drizzle
if [ ! -e "$drizzle/node_modules/drizzle-kit" ] && command -v npm >/dev/null; then
	npm install --silent --no-audit --no-fund --ignore-scripts --prefix "$drizzle" \
		drizzle-kit@0.31 drizzle-orm@0.45 pg@8 || echo "Could not install Drizzle." >&2
fi
