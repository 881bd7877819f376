# frozen_string_literal: true

require_relative "../shared"

# Every call in a trace must be made, even one whose block is never used.
$CFLAGS << " -fno-builtin"
$INCFLAGS = "-I$(srcdir)/../mwrap"
$headers.concat(%w[format.h zstd.h].map { |name| "$(srcdir)/../mwrap/trace/#{name}" })

# This is a program with no Ruby in it. It is named like an extension, since that is what RubyGems installs.
RbConfig::MAKEFILE_CONFIG["LDSHARED"] = "$(CC) -pie -rdynamic"
create_mwrap_makefile(__dir__, "")
