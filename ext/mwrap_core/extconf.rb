# frozen_string_literal: true

require_relative "../shared"
require_relative "sources"

# The ledger's structures hold liburcu's nodes, so its headers are needed. The library is not.
dir_config("urcu")
$INCFLAGS << " -I$(srcdir)/../mwrap"
# A damaged core's counters may overflow.
$CFLAGS << " -DMW_READS_CORES -fwrapv"

# This is a program with no Ruby in it. It is named like an extension, since that is what RubyGems installs.
RbConfig::MAKEFILE_CONFIG["LDSHARED"] = "$(CC) -pie"
create_mwrap_makefile(__dir__, "-Wl,-z,relro", borrowed: BORROWED_BY_CORE_READER)
define_source_sum("find_ledger")
