# frozen_string_literal: true

require_relative "../../processes/launcher"

# mwrap_heap.so is in the same folder as mwrap.so, which may not be on the load path.
require File.join(File.dirname(Mwrap::Launcher.library), "mwrap_heap.so")
