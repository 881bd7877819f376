# frozen_string_literal: true

# mwrap_heap.so is in the same folder as mwrap.so, which may not be on the load path.
require File.join(File.dirname($LOADED_FEATURES.grep(%r{/mwrap/mwrap\.so\z}).last.to_s), "mwrap_heap.so")
