MODULE_big = segid
ALL_OBJS = $(patsubst %.c,%.o,$(sort $(wildcard src/*.c src/*/*.c)))
OBJS = $(filter-out $(MORE_OBJS) $(LIBPQ_OBJS) $(CRYPTO_OBJS),$(ALL_OBJS))

# Loaded on demand, so that a connection that only draws loads little, and neither libpq nor OpenSSL.
MODULES = segid_more segid_libpq segid_crypto
DRAW_API_OBJS = $(patsubst %,src/api/%.o,arguments cluster copy forward next nextval row)
MORE_OBJS = $(filter-out $(DRAW_API_OBJS) $(LIBPQ_OBJS) $(CRYPTO_OBJS),$(filter src/api/% src/worker/%,$(ALL_OBJS))) \
	$(patsubst %,src/%.o,segid_more backend/command backend/counter backend/object_cache store/columns store/prefix \
	store/row_update store/user_table base/label base/time_zone algo/period algo/template)
LIBPQ_OBJS = src/worker/link.o src/worker/lookup.o
CRYPTO_OBJS = src/api/cipher.o src/algo/ff1.o src/algo/public_id.o

EXTENSION = segid
DATA = segid--1.0.sql
DATA_built = segid--1.1.sql segid--1.0--1.1.sql
PGFILEDESC = "segid - fast, ordered IDs that are never issued twice"

OWN_HEADERS := $(sort $(wildcard src/*/*.h))
HEADER_SUM := $(firstword $(shell cat $(OWN_HEADERS) | cksum))
PG_CPPFLAGS = -Isrc -I$(libpq_srcdir) -Dsegid_build=segid_build_$(HEADER_SUM)
SHLIB_LINK = -lm $(BIND_OWN_NAMES)

# segid_more calls the main library, whose names must so be visible. Calls within either are still direct.
override CFLAGS_SL_MODULE = -fno-semantic-interposition
BIND_OWN_NAMES = $(if $(filter darwin,$(PORTNAME)),-undefined dynamic_lookup,-Xlinker -Bsymbolic)

TEST_DATABASE_OPTS = --load-extension=segid --encoding=UTF8 --no-locale
REGRESS = $(basename $(notdir $(sort $(wildcard sql/*.sql))))
REGRESS_OPTS = $(TEST_DATABASE_OPTS)
ISOLATION = $(basename $(notdir $(sort $(wildcard test/isolation/specs/*.spec))))
ISOLATION_OPTS = $(TEST_DATABASE_OPTS) --inputdir=test/isolation
TAP_TESTS = 1
PROVE_TESTS = $(wildcard test/t/*/*.pl)

EXTRA_CLEAN = test-results $(MORE_OBJS) $(LIBPQ_OBJS) $(CRYPTO_OBJS)

# JIT cannot inline functions that keep static state, so bitcode would only
# make the build need clang and LLVM.
override with_llvm = no

# Each of these runs the script of its name, which finds or installs a server
# by itself.  So they must work on a machine that has no PGXS yet.
SCRIPT_TARGETS = test demo lint bench soak test-clients test-tools test-citus demo-cluster dist deb test-packages

ifneq ($(filter-out $(SCRIPT_TARGETS),$(or $(MAKECMDGOALS),all)),)
PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
ifeq ($(wildcard $(PGXS)),)
$(error PGXS not found: install PostgreSQL's server headers (Debian: postgresql-server-dev-all), or set PG_CONFIG)
endif
include $(PGXS)
include src/sql/scripts.mk

PG_PROVE_FLAGS += -I test/perl

link_module = $(CC) $(CFLAGS) $(if $(filter darwin,$(PORTNAME)),-bundle $(BE_DLLLIBS),-shared) \
	-o $@ $^ $(LDFLAGS) $(LDFLAGS_SL)
segid_more$(DLSUFFIX): $(MORE_OBJS)
	$(link_module) $(BIND_OWN_NAMES)
segid_libpq$(DLSUFFIX): $(LIBPQ_OBJS)
	$(link_module) $(libpq) -pthread
segid_crypto$(DLSUFFIX): $(CRYPTO_OBJS)
	$(link_module) -lcrypto

# PGXS tracks headers only if the server was configured to.
$(ALL_OBJS): $(OWN_HEADERS)
endif

.PHONY: $(SCRIPT_TARGETS)
$(SCRIPT_TARGETS):
	@scripts/$@
