#!/usr/bin/env bash
# Check formatting, lint everything, and type-check the source.
set -euo pipefail
cd "$(dirname "$0")/.."

pg_config=${PG_CONFIG:-pg_config}
mapfile -t c_files < <(find src -name '*.[ch]' | sort)

clang-format --dry-run --Werror "${c_files[@]}"

# Compile as the tests do, so that they can use the objects.
make=(make -s -j"$(nproc)" with_llvm=no PG_CONFIG="$pg_config")
"${make[@]}" -B ASSERTIONS=1 COPT=-Werror
# Without assertions, what only they use is unused.
mapfile -t asserting < <(grep -rl --include='*.c' -e Assert -e USE_ASSERT_CHECKING src)
"${make[@]}" ASSERTIONS= "${asserting[@]/%.c/.warnings}"

cppcheck --quiet --error-exitcode=1 --enable=warning,performance,portability --inline-suppr \
	--std=c11 -j"$(nproc)" -Isrc --include=tools/cppcheck.h src

/usr/bin/python3 -m tools.layers
/usr/bin/python3 -m flake8 bench examples test tools
/usr/bin/python3 -m mypy bench examples tools
shellcheck .ci/run tools/*.sh
echo "lint: clean"
