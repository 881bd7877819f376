# frozen_string_literal: true

require_relative "../mwrap"

module Mwrap
  # Ruby's objects: who keeps one alive, and dumps of them all. Neither needs tracking.
  module Heap
    # A dump could not be taken, or is not whole.
    class DumpError < Error; end

    # The chain of references that keeps the object alive.
    def self.why(object)
      raise Error, "cannot follow references while other Ractors run: they may be changing them." if Ractor.count > 1

      Mwrap.quiet do
        require_relative "heap/live/search"
        Live::Search.new.chains([object]).fetch(0)
      end
    end

    # Writes what ObjectSpace.dump_all would, from a fork. A name that ends in .gz is gzipped.
    def self.dump(path)
      Mwrap.quiet do
        require_relative "heap/live/dumper"
        Live::Dumper.new(File.path(path)).call
      end
      path
    end
  end
end
