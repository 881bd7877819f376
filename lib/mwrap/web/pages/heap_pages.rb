# frozen_string_literal: true

module Mwrap
  module Web
    module Pages
      # /heap_pages: the pages that hold Ruby's objects.
      class HeapPages < Page
        GC_STATS = %i[count heap_allocated_pages heap_eden_pages heap_tomb_pages heap_empty_pages total_allocated_pages
                      total_freed_pages].freeze

        private

        def title = "Heap pages"
        def content = @survey.here? ? own_pages : other_pages
        def gc_rows(stat) = stat.slice(*GC_STATS).map { |name, value| ["GC.stat(:#{name})", value] }

        def own_pages
          pages, more = shortened(HeapPageBody.each)
          rows = pages.map { |address, generation| [format("0x%x", address), generation] }
          [section("statistics", "Pid #{Process.pid}", table(%w[stat value], HeapPageBody.stat.to_a + gc_rows(GC.stat)),
                   remark("Lifespans and deathspans are in GCs. Pages that come and go may fragment memory.")),
           section("pages", "Live pages", table(%w[address generation], rows), more)]
        end

        def other_pages
          @survey.note("Only a process itself can list its pages and their lifespans.")
          @survey.map { |snapshot| section(nil, "Pid #{snapshot.pid}", table(%w[stat value], gc_rows(snapshot.gc))) }
        end
      end
    end
  end
end
