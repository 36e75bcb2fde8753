# Builds and installs the C library and the command: make -C ffi install PREFIX=DIR
#
# DESTDIR stages an install, PROFILE names a Cargo profile, and TARGET a Rust target.

PREFIX ?= /usr/local
PROFILE ?= release
CARGO ?= cargo
CARGO_TARGET_DIR ?= ../target

VERSION := $(shell sed -n 's/^.define RUNCORE_VERSION "\(.*\)"/\1/p' ../include/runcore.h)
ABI := $(firstword $(subst ., ,$(VERSION)))
SYSTEM := $(or $(TARGET),$(shell uname -s))
BUILT := $(CARGO_TARGET_DIR)/$(if $(TARGET),$(TARGET)/)$(patsubst dev,debug,$(PROFILE))
ROOT := $(DESTDIR)$(PREFIX)
LIBRARY_SOURCES := src ../core/src ../host/src ../postgres/src
COMMAND_SOURCES := $(filter-out ../ffi/src ../node/src,$(wildcard ../*/src))

ifneq ($(findstring windows,$(SYSTEM))$(findstring _NT,$(SYSTEM)),)
  COMMAND := runcore.exe
  STATIC := core.lib
  SHARED := bin/core.dll
  BUILT_SHARED := core.dll
  SYSTEM_LIBS := -lkernel32 -lntdll -luserenv -lws2_32 -ldbghelp -ladvapi32 -lbcrypt -lcrypt32 -lsecur32
  NAME_FOR_LINKER = install -m 644 "$(BUILT)/core.dll.lib" "$(ROOT)/lib"
else ifneq ($(findstring arwin,$(SYSTEM)),)
  STATIC := libcore.a
  SHARED := lib/libcore.$(ABI).dylib
  BUILT_SHARED := libcore.dylib
  SYSTEM_LIBS := -liconv -Wl,-framework,CoreFoundation,-framework,Security,-framework,SystemConfiguration
else
  STATIC := libcore.a
  SHARED := lib/libcore.so.$(ABI)
  BUILT_SHARED := libcore.so
  SYSTEM_LIBS := -lutil -lrt -lpthread -lm -ldl
endif
COMMAND ?= runcore
NAME_FOR_LINKER ?= ln -sf $(notdir $(SHARED)) "$(ROOT)/lib/$(BUILT_SHARED)"

FILL := sed -e 's|@VERSION@|$(VERSION)|' -e 's|@STATIC@|$(STATIC)|' -e 's|@SHARED@|$(SHARED)|' \
  -e 's|@SYSTEM_LIBS@|$(SYSTEM_LIBS)|'

.PHONY: all install

all: $(BUILT)/$(STATIC) $(BUILT)/$(COMMAND)

# Cargo is left alone when nothing has changed, so that `sudo make install` does not need it.
$(BUILT)/$(STATIC): $(wildcard ../Cargo.* ../*/Cargo.toml) build.rs $(shell find $(LIBRARY_SOURCES) -type f)
	$(CARGO) build --locked -p runcore-ffi --profile $(PROFILE) --target-dir "$(CARGO_TARGET_DIR)" $(TARGET:%=--target %)

# Built apart from the library, which would otherwise get the command's Cargo features.
$(BUILT)/$(COMMAND): $(wildcard ../Cargo.* ../*/Cargo.toml) $(shell find $(COMMAND_SOURCES) -type f)
	$(CARGO) build --locked -p runcore-cli --profile $(PROFILE) --target-dir "$(CARGO_TARGET_DIR)" $(TARGET:%=--target %)

install: all
	install -d "$(ROOT)/bin"
	install -m 755 "$(BUILT)/$(COMMAND)" "$(ROOT)/bin"
	install -d "$(ROOT)/include/runcore" "$(ROOT)/$(dir $(SHARED))" "$(ROOT)/lib/pkgconfig" "$(ROOT)/lib/cmake/runcore" \
	  "$(ROOT)/share/runcore"
	install -m 644 ../include/runcore.h ../include/runcore.hpp "$(ROOT)/include"
	install -m 644 ../include/runcore/*.hpp "$(ROOT)/include/runcore"
	install -m 644 ../LICENSE package/valgrind.supp "$(ROOT)/share/runcore"
	install -m 644 "$(BUILT)/$(STATIC)" "$(ROOT)/lib"
	install -m 755 "$(BUILT)/$(BUILT_SHARED)" "$(ROOT)/$(SHARED)"
	$(NAME_FOR_LINKER)
	umask 022 && $(FILL) package/runcore.pc.in > "$(ROOT)/lib/pkgconfig/runcore.pc"
	umask 022 && for name in runcore-config runcore-config-version; do \
	  $(FILL) package/$$name.cmake.in > "$(ROOT)/lib/cmake/runcore/$$name.cmake" || exit; \
	done
