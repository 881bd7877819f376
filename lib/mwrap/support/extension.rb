# frozen_string_literal: true

require_relative "library"

# Loads mwrap_heap.so, which has the C that is never preloaded.
module Mwrap
  require Library.beside("mwrap_heap") unless Platform::PROBLEM
end
