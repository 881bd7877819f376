# frozen_string_literal: true

require_relative "../../mwrap"

# It lies beside mwrap.so, whose folder need not be on the load path.
require File.join(File.dirname($LOADED_FEATURES.grep(%r{/mwrap/mwrap\.so\z}).last.to_s), "mwrap_heap.so")
