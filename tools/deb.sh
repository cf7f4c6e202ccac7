#!/usr/bin/env bash
# Make a Debian package of an installation that was staged with DESTDIR, beside it.
# Usage: tools/deb.sh stream|stream-connect STAGE VERSION
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

name=$1
stage=$2
version=$3-1
pg_config=${PG_CONFIG:-pg_config}
major=$("$pg_config" --version | sed -E 's/^PostgreSQL ([0-9]+).*/\1/')
package=postgresql-$major-$name
architecture=$(dpkg --print-architecture)
libdir=/usr/lib/postgresql/$major/lib
docdir=$stage/usr/share/doc/$package

if [ "$("$pg_config" --pkglibdir)" != "$libdir" ]; then
	echo "$pg_config is not from Debian's postgresql-$major, on which the package would depend." >&2
	echo "Set PG_CONFIG to /usr/lib/postgresql/VERSION/bin/pg_config, or use make install." >&2
	exit 1
fi

# The system's libraries that ours need. dpkg-shlibdeps insists on a debian/control.
library_dependencies() (
	cd "$stage"
	mkdir debian
	trap 'rm -r debian' EXIT
	touch debian/control
	dpkg-shlibdeps -O --warnings=0 ".$libdir"/*.so | sed 's/^shlibs:Depends=//'
)

strip --strip-unneeded "$stage$libdir"/*.so
mkdir -p "$docdir" "$stage/DEBIAN"
cp LICENSE "$docdir/copyright"
libraries=$(library_dependencies)

case $name in
stream)
	cp -r README.md doc examples "$docdir"
	depends=postgresql-$major
	description="continuous queries for PostgreSQL $major
 Insert events with INSERT or COPY, declare a windowed query once, and read
 its current answer from an ordinary table.
 .
 Add stream to shared_preload_libraries, restart the server, and run
 CREATE EXTENSION stream."
	;;
stream-connect)
	# Its library calls the other's functions, which keep no stable interface.
	depends="postgresql-$major-stream (= $version)"
	description="Kafka and webhooks for continuous queries in PostgreSQL $major
 Fill streams from Kafka topics, and send results to topics and to webhooks.
 .
 Run CREATE EXTENSION stream_connect. The manual is in postgresql-$major-stream."
	;;
esac

cat >"$stage/DEBIAN/control" <<END
Package: $package
Version: $version
Architecture: $architecture
Maintainer: The stream contributors
Installed-Size: $(du -sk --apparent-size "$stage/usr" | cut -f1)
Depends: $depends, $libraries
Section: database
Priority: optional
Description: $description
END
(cd "$stage" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
find "$stage" -type d -exec chmod 755 {} + -o -exec chmod 644 {} +

dpkg-deb --root-owner-group --build "$stage" \
	"$(dirname "$stage")/${package}_${version}_$architecture.deb"
