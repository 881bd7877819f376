# frozen_string_literal: true

require "mkmf"

$defs << "-D_GNU_SOURCE"
# -fno-builtin: every call in a trace must be made, even one whose block is never used.
$CFLAGS << " -std=gnu11 -O2 -fno-builtin -Wall -Wextra -Wshadow -Wno-missing-field-initializers"
$CFLAGS << " -Werror" if enable_config("werror", false)
$warnflags = ""
$INCFLAGS = "-I$(srcdir)/../mwrap"
$LIBRUBYARG_SHARED = $LIBRUBYARG_STATIC = $LIBRUBYARG = $LDFLAGS = $DLDFLAGS = ""
$LIBS = "-ldl -lpthread"
$DEFLIBPATH = []
$headers.concat(%w[format.h zstd.h].map { |name| "$(srcdir)/../mwrap/trace/#{name}" })

# This is a program with no Ruby in it. It is named like an extension, since that is what RubyGems installs.
RbConfig::MAKEFILE_CONFIG["LDSHARED"] = "$(CC) -pie -rdynamic"
create_makefile("mwrap/mwrap_replay")
