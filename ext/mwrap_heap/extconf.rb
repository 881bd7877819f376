# frozen_string_literal: true

require_relative "../shared"

$CFLAGS << " -fvisibility=hidden"
$INCFLAGS << " -I$(srcdir)/../mwrap" # for Ruby's private layouts

create_mwrap_makefile(__dir__, "-Wl,-z,relro")
