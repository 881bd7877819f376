# frozen_string_literal: true

require_relative "platform"

# Loads mwrap_heap.so, which has the C that is never preloaded.
module Mwrap
  unless Platform::PROBLEM
    # It is in the same folder as mwrap.so, which may not be on the load path.
    library = $LOADED_FEATURES.reverse_each.find { |path| path.b.end_with?("/mwrap.so") }
    require File.join(File.dirname(library.to_s), "mwrap_heap.so")
  end
end
