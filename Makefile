EXTENSION = stream
MODULE_big = stream
ALL_OBJS = $(patsubst %.c,%.o,$(sort $(wildcard src/*.c src/*/*.c src/*/*/*.c)))
OBJS = $(filter-out $(GRAMMAR_OBJS) $(CONNECT_OBJS),$(ALL_OBJS))
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" stream.control)
DATA_built = src/sql/stream--$(EXTVERSION).sql
DATA = $(sort $(wildcard src/sql/stream--*--*.sql))
PGFILEDESC = "stream - continuous queries"

# The optional library for bare statements. PGXS links only one from several files.
GRAMMAR = stream_grammar$(DLSUFFIX)
GRAMMAR_OBJS = $(filter src/grammar/%,$(ALL_OBJS))

# The optional extension for Kafka and webhooks
CONNECT = stream_connect$(DLSUFFIX)
CONNECT_OBJS = $(filter src/connect/%,$(ALL_OBJS))
CONNECT_SCRIPT = src/connect/sql/stream_connect--$(EXTVERSION).sql
CONNECT_DATA = stream_connect.control $(CONNECT_SCRIPT)

REGRESS = setup $(filter-out setup,$(sort $(basename $(notdir $(wildcard sql/*.sql)))))
ISOLATION = $(sort $(basename $(notdir $(wildcard test/isolation/specs/*.spec))))
ISOLATION_OPTS = --inputdir=test/isolation --load-extension=stream

HEADER_LISTS = $(ALL_OBJS:.o=.d)
EXTRA_CLEAN = src/.built-for $(HEADER_LISTS) $(GRAMMAR) $(GRAMMAR_OBJS) build \
	$(CONNECT) $(CONNECT_OBJS) $(CONNECT_SCRIPT)

# ASSERTIONS=1 checks our Asserts, whether or not the server was built to check its own.
PG_CPPFLAGS = -Isrc $(if $(ASSERTIONS),-DUSE_ASSERT_CHECKING)
PG_CFLAGS = $(SANITIZE:%=-fsanitize=%)
# Calls between our own files need not go through the dynamic linker.
SHLIB_LINK = $(if $(filter linux,$(PORTNAME)),$(BIND_LOCALLY)) -lm
BIND_LOCALLY = -Wl,-Bsymbolic-functions

PG_CONFIG ?= pg_config
PYTHON ?= /usr/bin/python3
export PG_CONFIG

TESTS ?= test
JOBS ?= auto
# A file's tests stay in one process, so that their fixtures are made once.
PYTEST = $(PYTHON) -m pytest -q -rsfE -n $(JOBS) --dist loadfile
VERSIONS ?= 15 16 17 18

# These goals install what they need first, so they must work without PGXS.
SELF_CONTAINED = demo psql check test test-versions sanitize soak bench nexmark lint dist deb

ifneq ($(filter-out $(SELF_CONTAINED),$(or $(MAKECMDGOALS),all)),)
ifneq ($(filter check,$(MAKECMDGOALS)),)
$(error Run "make check" by itself, since PGXS has another goal of that name)
endif

PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

# Build again when a header changes, or the server, or the kind of build.
BUILT_FOR = $(strip $(PGXS) $(VERSION) $(SANITIZE) $(ASSERTIONS))
$(ALL_OBJS): src/.built-for
$(ALL_OBJS): override CFLAGS += -MMD -MP -MT '$@ $(@:.o=.bc)'
-include $(HEADER_LISTS)
src/.built-for: FORCE
	@echo '$(BUILT_FOR)' | cmp -s - $@ || echo '$(BUILT_FOR)' >$@
.PHONY: FORCE

$(DATA_built): $(sort $(wildcard src/sql/install/*.sql))
	cat $^ >$@

all: $(GRAMMAR)
$(GRAMMAR): $(GRAMMAR_OBJS)
	$(LINK.shared) -o $@ $^ $(LDFLAGS) $(LDFLAGS_SL) $(SHLIB_LINK)

install: install-grammar
install-grammar: $(GRAMMAR) installdirs
	$(INSTALL_SHLIB) $< '$(DESTDIR)$(pkglibdir)/'

uninstall: uninstall-grammar
uninstall-grammar:
	rm -f '$(DESTDIR)$(pkglibdir)/$(GRAMMAR)'

# stream_connect calls the functions of stream, which PGXS hides from PostgreSQL 16 on.
ifneq ($(CFLAGS_SL_MODULE),)
$(OBJS): override CFLAGS += -fvisibility=default -fno-semantic-interposition
endif

$(CONNECT): $(CONNECT_OBJS)
	$(LINK.shared) -o $@ $^ $(LDFLAGS) $(LDFLAGS_SL) $(SHLIB_LINK) -lrdkafka -lcurl

$(CONNECT_SCRIPT): $(sort $(wildcard src/connect/sql/[0-9]*.sql))
	cat $^ >$@

install-connect: $(CONNECT) $(CONNECT_DATA) installdirs
	$(INSTALL_SHLIB) $(CONNECT) '$(DESTDIR)$(pkglibdir)/'
	$(INSTALL_DATA) $(CONNECT_DATA) '$(DESTDIR)$(datadir)/extension/'

uninstall: uninstall-connect
uninstall-connect:
	rm -f '$(DESTDIR)$(pkglibdir)/$(CONNECT)' \
		$(foreach file,$(notdir $(CONNECT_DATA)),'$(DESTDIR)$(datadir)/extension/$(file)')

# WITH_CONNECT=no leaves stream_connect out, and WITH_CONNECT=yes insists on it.
CONNECT_HEADERS = librdkafka/rdkafka.h curl/curl.h
ifndef WITH_CONNECT
MISSING_HEADERS := $(strip $(foreach header,$(CONNECT_HEADERS),$(shell \
	$(CC) $(CPPFLAGS) -E -include $(header) -xc /dev/null >/dev/null 2>&1 || echo $(header))))
endif

ifneq ($(MISSING_HEADERS),)
all: no-connect
no-connect:
	@echo 'The optional extension stream_connect is left out, for lack of $(MISSING_HEADERS).'
	@echo 'For Kafka and webhooks, install librdkafka-dev and libcurl4-openssl-dev, and run make again.'
else ifneq ($(WITH_CONNECT),no)
all: $(CONNECT) $(CONNECT_SCRIPT)
install: install-connect
endif

# Fail on a file's warnings, and leave its object alone.
%.warnings: %.c
	$(CC) $(CFLAGS) $(CPPFLAGS) -Werror -O0 -g0 -U_FORTIFY_SOURCE -S -o /dev/null $<

.PHONY: install-grammar uninstall-grammar install-connect uninstall-connect no-connect
else
check:
	@tools/setup.sh test
	$(PYTHON) -m tools.regress
	STREAM_TEST_SEEDS=$${STREAM_TEST_SEEDS:-1} $(PYTEST) -m 'not slow' $(TESTS)
endif

.PHONY: $(SELF_CONTAINED)

demo:
	@tools/setup.sh run
	@$(PYTHON) -m tools.demo $(DEMO)

psql:
	@tools/setup.sh run
	@$(PYTHON) -m tools.psql

test:
	@tools/setup.sh test
	$(PYTHON) -m tools.regress
	$(PYTEST) $(TESTS)

# Servers other than PG_CONFIG's come from conda-forge.
test-versions:
	@tools/setup.sh test
	@own=$$($(PG_CONFIG) --version | sed -E 's/^PostgreSQL ([0-9]+).*/\1/'); \
	for version in $(VERSIONS); do \
		echo "PostgreSQL $$version"; \
		if [ $$version = $$own ]; then $(MAKE) test; \
		else tools/with-postgres.sh $$version $(MAKE) test; fi || exit; \
	done

sanitize:
	@tools/setup.sh test
	SANITIZE=address,undefined $(PYTHON) -m tools.regress

soak:
	@tools/setup.sh test
	$(PYTHON) -m pytest -q -s test/durability/soak.py

bench:
	@tools/setup.sh test
	$(PYTHON) -m bench $(BENCH)

nexmark:
	@tools/setup.sh test
	$(PYTHON) -m bench.nexmark $(NEXMARK)

lint:
	@tools/setup.sh lint
	tools/lint.sh

dist:
	@tools/setup.sh dist
	@$(PYTHON) -m tools.dist build

# Bitcode for JIT inlining would tie the package to one version of LLVM.
deb:
	@tools/setup.sh deb
	rm -rf build/deb build/deb-connect
	$(MAKE) install with_llvm=no WITH_CONNECT=no DESTDIR='$(CURDIR)/build/deb'
	tools/deb.sh stream build/deb $(EXTVERSION)
	$(MAKE) install-connect with_llvm=no DESTDIR='$(CURDIR)/build/deb-connect'
	tools/deb.sh stream-connect build/deb-connect $(EXTVERSION)
