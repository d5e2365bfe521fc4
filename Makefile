MODULE_big = segid
ALL_OBJS = $(patsubst %.c,%.o,$(sort $(wildcard src/*.c src/*/*.c)))
OBJS = $(filter-out $(LIBPQ_OBJS),$(ALL_OBJS))

# A module of its own, so that only a worker that calls an authority loads libpq.
MODULES = segid_libpq
LIBPQ_OBJS = src/worker/link.o src/worker/lookup.o

EXTENSION = segid
DATA = segid--1.0.sql segid--1.1.sql segid--1.0--1.1.sql
DATA_built = segid--1.2.sql segid--1.0--1.2.sql segid--1.1--1.2.sql
PGFILEDESC = "segid - fast, ordered IDs that are never issued twice"

PG_CPPFLAGS = -Isrc -I$(libpq_srcdir)
SHLIB_LINK = -lcrypto -lm $(BIND_OWN_NAMES)

# PostgreSQL 15 leaves all of a library's names visible.  Each process that loads
# it would look them up, and every call between its files would be indirect.
BIND_OWN_NAMES = $(if $(filter linux,$(PORTNAME)),-Xlinker -Bsymbolic)

TEST_DATABASE_OPTS = --load-extension=segid --encoding=UTF8 --no-locale
REGRESS = $(basename $(notdir $(sort $(wildcard sql/*.sql))))
REGRESS_OPTS = $(TEST_DATABASE_OPTS)
ISOLATION = $(basename $(notdir $(sort $(wildcard test/isolation/specs/*.spec))))
ISOLATION_OPTS = $(TEST_DATABASE_OPTS) --inputdir=test/isolation
TAP_TESTS = 1
PROVE_TESTS = $(wildcard test/t/*/*.pl)

EXTRA_CLEAN = test-results $(LIBPQ_OBJS)

# JIT cannot inline functions that keep static state, so bitcode would only
# make the build need clang and LLVM.
override with_llvm = no

# Each of these runs the script of its name, which finds or installs a server
# by itself.  So they must work on a machine that has no PGXS yet.
SCRIPT_TARGETS = test demo lint bench soak test-clients test-tools test-postgres test-citus demo-cluster dist deb test-packages

ifneq ($(filter-out $(SCRIPT_TARGETS),$(or $(MAKECMDGOALS),all)),)
PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
ifeq ($(wildcard $(PGXS)),)
$(error PGXS not found: install PostgreSQL's server headers (Debian: postgresql-server-dev-all), or set PG_CONFIG)
endif
include $(PGXS)
include src/sql/scripts.mk

PG_PROVE_FLAGS += -I test/perl

segid_libpq$(DLSUFFIX): $(LIBPQ_OBJS)
	$(CC) $(CFLAGS) $(if $(filter darwin,$(PORTNAME)),-bundle $(BE_DLLLIBS),-shared) \
		-o $@ $^ $(LDFLAGS) $(LDFLAGS_SL) $(libpq) -pthread

# Release 1.1 installed these modules too.  They go only once the library that
# replaces them is in place, so that a failed build leaves 1.1 working.
OLD_MODULES = segid_more segid_crypto

.PHONY: remove-old-modules
install: remove-old-modules
remove-old-modules: all install-lib
	rm -f $(patsubst %,'$(DESTDIR)$(pkglibdir)/%$(DLSUFFIX)',$(OLD_MODULES))

# PGXS tracks headers only if the server was configured to.
$(ALL_OBJS): $(wildcard src/*/*.h)
endif

.PHONY: $(SCRIPT_TARGETS)
$(SCRIPT_TARGETS):
	@scripts/$@
