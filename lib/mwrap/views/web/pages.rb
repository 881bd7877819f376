# frozen_string_literal: true

require_relative "../../analysis/memory/memory"
require_relative "findings"
require_relative "native_locations"
require_relative "page"
require_relative "place"
require_relative "site_list"

module Mwrap
  module Web
    module Pages
      # The processes, and their largest sites.
      class Overview < Page
        SITES = 25

        private

        def title = "Overview"

        def content
          grouping = by
          findings = Findings.new(@store)
          found = @survey.map(gc: @request.gc?) { |snapshot| summarize(snapshot, grouping, findings) }
          [section("findings", "Findings", findings.markup(link("the growth page", "/growth"))), figures(found),
           section("workers", "Processes", table(["Pid", "Command", "RSS", "Live", *PARTS, "Blocks", "GCs", "See"],
                                                 found.map { |one| one[:row] })),
           largest(found.flat_map { |one| one[:sites] }), found.map { |one| one[:memory] }]
        end

        def summarize(snapshot, by, findings)
          sites = SiteList.new(snapshot, by)
          findings.add(snapshot, by == :line ? sites : SiteList.new(snapshot))
          { rss: snapshot.rss, total: snapshot.total, estimated: snapshot.objects_sampled?, row: process(snapshot),
            sites: sites.live.max_by(SITES, &:memory_bytes),
            memory: (memory(snapshot) if @survey.processes.one?) }
        end

        def figures(found)
          rss = found.sum { |one| one[:rss] }
          several = found.size > 1
          cards = [*held_cards(Tally.sum(found.map { |one| one[:total] }), found.any? { |one| one[:estimated] }),
                   ["RSS", bytes(rss), several ? "shared pages count in each process" : "resident memory"],
                   ["Processes", count(found.size), several ? "added up" : "tracked"]]
          element(:dl, cards.map do |name, figure, detail|
            element(:div, element(:dt, name), element(:dd, figure, class: "figure"),
                    element(:dd, detail, class: "detail"))
          end, id: "figures")
        end

        def held_cards(total, estimated)
          held = Text::Held.new(total, estimated: estimated)
          absent = "; #{bytes(total.nonresident_bytes)} is not resident" if total.partly_resident?
          [["Live memory", held.cell(:memory_bytes), @request.gc? ? "after a full GC" : "with garbage that is waiting"],
           ["Live malloc", bytes(total.live_bytes), "#{count(total.live_blocks)} blocks#{absent}"],
           ["Ruby objects", held.cell(:object_bytes), "#{held.objects} objects"],
           ["Mappings", held.cell(:mapped_bytes), "their resident part"]].reject { |card| card.fetch(1).empty? }
        end

        def process(snapshot)
          pid = snapshot.pid
          [narrowed(pid, "/", pid), snapshot.title[0, 200], bytes(snapshot.rss),
           *held_cells(snapshot.total, snapshot.objects_sampled?), count(snapshot.live_blocks), snapshot.gc[:count],
           [narrowed("growth", "/growth", pid), " · ", narrowed("report", "/report", pid)]]
        end

        def narrowed(text, path, pid) = link(text, path, pid: pid, by: @request["by"])

        def largest(sites)
          sites = sites.max_by(SITES, &:memory_bytes)
          rows = sites.map do |site|
            memory, *parts = held_cells(site, site.estimated)
            [meter(site.memory_bytes, sites.fetch(0).memory_bytes, memory), *parts, count(site.live_blocks),
             location(site), site.tag, narrowed(site.pid, "/", site.pid)]
          end
          section("sites", "Largest sites", groupings("/", gc: (1 if @request.gc?)),
                  table(["Live", *PARTS, "Blocks", "Location", "Tag", "Pid"], rows), growth_advice)
        end

        def growth_advice
          remark("Large is not the same as leaking: see ", link("what is growing", "/growth", by: kept_grouping), ".")
        end

        def memory(snapshot)
          memory = Memory.new(snapshot)
          rows = Memory::Parts.shown(memory.parts).map do |part, size|
            [meter(size, memory.rss, "#{"~" if memory.estimated.include?(part)}#{bytes(size)}"),
             Memory::Parts::LABELS.fetch(part)]
          end
          section("rss", "Where the RSS is", table(%w[Resident Part], rows), remark("~ marks an estimate."))
        rescue Memory::Missing => e
          section("rss", "Where the RSS is", remark(e.message))
        end
      end

      # /each/MIN. The first six columns are those of mwrap 2.x, in the same order and unformatted.
      class Locations < Page
        PATH = %r{\A/each/(\d{1,18})\z}
        COLUMNS = %w[total allocations frees mean_life max_life location live_bytes live_blocks].freeze

        private

        def min = @request.path[PATH, 1].to_i
        def title = "Mwrap.each(#{min})"
        def sort = @sort ||= COLUMNS.index(@request["sort"].to_s) || 0

        def content
          rows, more = shortened(in_order(@survey.local? ? own_rows : other_rows))
          headings = COLUMNS.map { |name| [name, name == COLUMNS[sort] ? element(:b, name) : sorting(name)] }
          section("locations", heading, table(headings, rows.map { |row| cells(row) }), more)
        end

        def sorting(name) = link(name, "/each/#{min}", pid: pid, sort: name, limit: @request.number("limit"))

        # Links name this worker, since the next request may go to another.
        def pid = @pid ||= only_pid || (Process.pid if @survey.local? && @survey.processes.size > 1)

        def heading
          return "Pid #{Process.pid}. Current generation: #{GC.count}" if @survey.local?

          "Pid #{(@survey.processes.map(&:pid) - @survey.silent).join(", ")}"
        end

        def in_order(rows)
          column = sort
          column = 0 if rows.none? { |row| row[column] } # Another process's lifespans are unknown.
          rows.sort_by { |row| COLUMNS[column] == "location" ? row[column] : -(row[column] || 0) }
        end

        def own_rows
          @survey.note_own_limits
          Mwrap.each(min).to_a.map do |row|
            name, total, allocations, frees, age_total, max_life = row
            live = Mwrap[name]
            [total, allocations, frees, frees.zero? ? Float::INFINITY : age_total.fdiv(frees), max_life, name,
             live&.live_bytes, live&.live_blocks]
          end
        end

        def other_rows
          found = @survey.map { |snapshot| figures(snapshot) }
          @survey.require_an_answer
          @survey.note("Lifespans are known only to a process itself, so those columns are empty.")
          found.flatten(1).group_by(&:first).filter_map do |name, pairs|
            sums = pairs.map(&:last).transpose.map(&:sum)
            [*sums.first(3), nil, nil, name, *sums.last(2)] if sums.first > min
          end
        end

        def figures(snapshot)
          sites = SiteList.new(snapshot).all.select { |site| site.allocations.positive? || site.live_blocks.positive? }
          sites.map do |site|
            [site.location, [site.total_bytes, site.allocations, site.frees, site.live_bytes, site.live_blocks]]
          end
        end

        def cells(row)
          name = row[5]
          offset = (@native ||= NativeLocations.new).offset(name) if pid
          [*row.first(3), row[3] && format("%.3f", row[3]).sub("Inf", "Infinity"), row[4],
           link(name, "/at/#{Request.escape(name)}", pid: pid, offset: offset), *row.last(2)]
        end
      end

      # /heap_pages: the pages that hold Ruby's objects.
      class HeapPages < Page
        GC_STATS = %i[count heap_allocated_pages heap_eden_pages heap_tomb_pages heap_empty_pages total_allocated_pages
                      total_freed_pages].freeze

        private

        def title = "Heap pages"
        def content = @survey.local? && !Native.status[:off].key?(:pages) ? own_pages : other_pages
        def gc_rows(stat) = stat.slice(*GC_STATS).map { |name, value| ["GC.stat(:#{name})", value] }

        def own_pages
          pages, more = shortened(HeapPageBody.each)
          rows = pages.map { |address, generation| [format("0x%x", address), generation] }
          [section("statistics", "Pid #{Process.pid}", table(%w[stat value], HeapPageBody.stat.to_a + gc_rows(GC.stat)),
                   remark("Lifespans and deathspans are in GCs. Pages that come and go may fragment memory.")),
           section("pages", "Live pages", table(%w[address generation], rows), more)]
        end

        def other_pages
          @survey.note("Only a process itself can list its pages and their lifespans.") unless @survey.local?
          @survey.map { |snapshot| section(nil, "Pid #{snapshot.pid}", table(%w[stat value], gc_rows(snapshot.gc))) }
        end
      end

      # Replaces a page whose process or location is not there. Its links are for all processes.
      class Refused < Page
        def initialize(request, survey, store, refusal)
          super(request, survey, store)
          @refusal = refusal
        end

        private

        def title = status == 404 ? "Not found" : "No answer"
        def status = @refusal.status
        def only_pid = nil

        def content
          section("refused", @refusal.message, remark(link("See the processes that are running now", "/", pid: nil)))
        end
      end

      # Replaces any page when there is no process to show.
      class Absent < Page
        private

        def title = "Nothing is being tracked"
        def content = section("absent", "There are no figures", remark(@survey.scope.absence))

        # /at/LOCATION gives 404, as it did in 2.x.
        def status = Blocks::PATH.match?(@request.path) ? 404 : 200
      end
    end
  end
end
