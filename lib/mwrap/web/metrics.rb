# frozen_string_literal: true

module Mwrap
  module Web
    # /metrics. Whichever worker gets the scrape answers for all, and names the same sites.
    class Metrics
      SITES = 30
      MOST_SITES = 200
      # A site keeps its series until another is this many times as large, so that none flaps in and out.
      TENURE = 2
      # Young blocks are mostly garbage, and say less about which sites matter.
      YOUNG_DISCOUNT = 8

      def initialize(request, survey, store)
        @survey = survey
        @store = store
        @gc = request.gc?
        @by = request.choice("by", Page::GROUPINGS)
        @limit = request.number("sites", most: MOST_SITES) || SITES
        @out = Formats::Prometheus.new
      end

      def answer
        answered = @survey.map(gc: @gc) { |snapshot| add(snapshot) }.size
        @survey.demand_an_answer unless @survey.scope.may_be_empty?
        @out.add(:processes, {}, answered)
        @out.add(:silent_processes, {}, @survey.silent.size)
        [200, Formats::Prometheus::CONTENT_TYPE, @out.to_s]
      end

      private

      def add(snapshot)
        labels = { host: snapshot.facts.text("host"), pid: snapshot.pid }
        sites = Sites.new(snapshot, @by, collected: @gc)
        totals(snapshot, sites).merge(facts(snapshot)).each { |name, value| @out.add(name, labels, value) }
        parts(snapshot).each { |part, bytes| @out.add(:rss_part_bytes, { **labels, part: part }, bytes) }
        top(snapshot, sites.live).each do |site|
          named = { **labels, location: site.location, tag: site.tag }
          @out.add(:site_live_bytes, named, site.live_bytes)
          @out.add(:site_survivor_bytes, named, site.survivor_bytes)
        end
      end

      def totals(snapshot, sites)
        allocated, allocations, frees = sites.totals
        { live_bytes: snapshot.live_bytes, live_blocks: snapshot.live_blocks,
          survivor_bytes: snapshot.contents.live(Sites::SURVIVOR_AGE).first.sum,
          allocated_bytes_total: allocated, allocations_total: allocations, frees_total: frees }
      end

      def facts(snapshot)
        facts = snapshot.facts
        { rss_bytes: snapshot.rss, gc_runs_total: snapshot.gc[:count],
          major_gc_runs_total: snapshot.gc[:major_gc_count], sample_bytes: facts.number("sample"),
          started_late: facts.number("late"), dropped_blocks_total: facts.number("dropped_blocks"),
          start_time_seconds: facts.number("started") / 1000 }.compact
      end

      def parts(snapshot)
        snapshot.memory.parts
      rescue Memory::Missing
        {}
      end

      def top(snapshot, sites)
        subject = "top-#{@by}-#{@limit}"
        held = Array(@store.read(snapshot, subject)).to_h { |id| [id, TENURE] }
        chosen = contenders(sites).max_by(@limit) { |site| weight(site) * held.fetch(site.id, 1) }
        ids = chosen.map(&:id).sort
        @store.write(snapshot, subject, ids) unless ids == held.keys
        chosen
      end

      # No site that is further down could get in, even with tenure.
      def contenders(sites)
        bar = sites.map { |site| weight(site) }.max(@limit).last.to_f / TENURE
        sites.select { |site| weight(site) >= bar }
      end

      def weight(site) = site.survivor_bytes + (site.live_bytes - site.survivor_bytes).fdiv(YOUNG_DISCOUNT)
    end
  end
end
