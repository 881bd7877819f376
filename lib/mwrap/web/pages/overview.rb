# frozen_string_literal: true

module Mwrap
  module Web
    module Pages
      # The processes, and their largest sites.
      class Overview < Page
        SITES = 25

        private

        def title = "Overview"

        def content
          by = @request.choice("by", GROUPINGS)
          found = @survey.map(gc: @request.gc?) { |snapshot| summarize(snapshot, by) }
          [figures(found),
           section("workers", "Processes", table(%w[Pid Command RSS Live Blocks GCs See],
                                                 found.map { |one| one[:row] })),
           largest(found.flat_map { |one| one[:sites] }), found.map { |one| one[:memory] }]
        end

        def summarize(snapshot, by)
          { rss: snapshot.rss, live: snapshot.live_bytes, row: process(snapshot),
            sites: Sites.new(snapshot, by).live.max_by(SITES, &:live_bytes),
            memory: (memory(snapshot) if @survey.processes.one?) }
        end

        def figures(found)
          rss = found.sum { |one| one[:rss] }
          live = found.sum { |one| one[:live] }
          several = found.size > 1
          cards = [["Live malloc", bytes(live), @request.gc? ? "after a full GC" : "with garbage that is waiting"],
                   ["RSS", bytes(rss), several ? "shared pages count in each process" : "resident memory"],
                   ["Processes", count(found.size), several ? "added up" : "tracked"]]
          element(:dl, cards.map do |name, figure, detail|
            element(:div, element(:dt, name), element(:dd, figure, class: "figure"),
                    element(:dd, detail, class: "detail"))
          end, id: "figures")
        end

        def process(snapshot)
          pid = snapshot.pid
          [link(pid, "/", pid: pid), snapshot.title[0, 200], bytes(snapshot.rss), bytes(snapshot.live_bytes),
           count(snapshot.live_blocks), snapshot.gc[:count],
           [link("growth", "/growth", pid: pid), " · ", link("report", "/report", pid: pid)]]
        end

        def largest(sites)
          sites = sites.max_by(SITES, &:live_bytes)
          rows = sites.map do |site|
            [meter(site.live_bytes, sites.fetch(0).live_bytes, bytes(site.live_bytes)), count(site.live_blocks),
             location(site.location, site.pid), site.tag, link(site.pid, "/", pid: site.pid)]
          end
          section("sites", "Largest sites", table(%w[Live Blocks Location Tag Pid], rows),
                  remark("Large is not the same as leaking: see ", link("what is growing", "/growth"), "."))
        end

        def memory(snapshot)
          memory = snapshot.memory
          rows = memory.parts.map do |part, size|
            [meter(size, memory.rss, "#{"~" if memory.estimated.include?(part)}#{bytes(size)}"),
             Memory::Parts::LABELS.fetch(part)]
          end
          section("rss", "Where the RSS is", table(%w[Resident Part], rows), remark("~ marks an estimate."))
        rescue Memory::Missing => e
          section("rss", "Where the RSS is", remark(e.message))
        end
      end
    end
  end
end
