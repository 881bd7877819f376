# frozen_string_literal: true

require "json"

module Mwrap
  # `mwrap doctor` runs this file under the preload. It makes known allocations and prints what mwrap saw.
  module SelfTestScript
    SIZE = 1_000_000

    class << self
      def report
        problem = NotTrackingError.new.message unless Mwrap.tracking?
        { ruby: RUBY_DESCRIPTION, line_found: line_found?, released_found: released_found?, **pages,
          **Native.status, problem: problem }
      end

      private

      def held_at(line)
        Mwrap["#{__FILE__}:#{line}"]&.live_bytes || 0
      end

      def line_found?
        text = "x" * SIZE
        held_at(__LINE__ - 1).between?(text.bytesize, 2 * SIZE)
      end

      # Tests a call without the GVL: Ruby releases it around opendir(3), which allocates 32 kB.
      def released_found?
        Thread.new do
          Dir.open(File.dirname(__FILE__)) { held_at(__LINE__) > 30_000 }
        end.value
      end

      def pages
        return {} if Native.status[:off].key?(:pages)

        GC.start
        GC.disable
        seen = HeapPageBody.each.count
        { pages_seen: seen, pages: GC.stat(:heap_allocated_pages) }
      end
    end
  end
end

puts JSON.generate(Mwrap::SelfTestScript.report)
