# frozen_string_literal: true

require_relative "../../analysis/memory/memory"
require_relative "../../analysis/report/report"
require_relative "../formats/html"
require_relative "../formats/pprof"
require_relative "../formats/prometheus"
require_relative "page"
require_relative "site_list"

module Mwrap
  module Web
    # /report and /debug/pprof: what `mwrap report` would write for the processes now.
    class Exports
      SORTS = (Report::SORTS.keys - [:growth]).freeze

      def initialize(request, survey)
        @request = request
        @survey = survey
      end

      def report
        report = gather(@request.choice("by", Grouping::NAMES))
        page = Formats::Html.new(report, notes: ["Answered by pid #{Process.pid}.", *@survey.notes])
        [200, "text/html; charset=utf-8", Html.render(page.to_h)]
      end

      # `sort` is the default, and chooses the figure that pprof shows first.
      def pprof(sort: :memory)
        raise Refusal.new(400, "seconds is not supported: fetch two profiles, and compare them.") if @request["seconds"]

        profile = "".b
        Formats::Pprof.new(gather(:stack, sort), notes: @survey.notes).write(profile)
        [200, "application/octet-stream", profile]
      end

      private

      def gather(by, default_sort = :memory)
        sort = @request.choice("sort", [default_sort] | SORTS)
        min_age = @request.number("min_age") || 0
        histories = @survey.map(gc: @request.gc?) { |snapshot| Growth::History.new(snapshot) }
        @survey.require_an_answer
        Report.new(histories, by: by, sort: sort, min_age: min_age)
      end
    end

    # /metrics. Whichever worker gets the scrape answers for all of them, and picks the same sites.
    class Metrics
      SITES = 30
      MOST_SITES = 200
      # A site keeps its series until another is this many times as large, so that series do not flap.
      HYSTERESIS = 2
      # Young blocks and objects are mostly garbage, so their bytes are divided by this when sites are ranked.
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
        @survey.require_an_answer unless @survey.scope.may_be_empty?
        @out.add(:processes, {}, answered)
        @out.add(:silent_processes, {}, @survey.silent.size)
        [200, Formats::Prometheus::CONTENT_TYPE, @out.to_s]
      end

      private

      def add(snapshot)
        labels = { host: snapshot.facts.text("host"), pid: snapshot.pid }
        sites = SiteList.new(snapshot, @by, collected: @gc)
        add_all(totals(snapshot, sites.all).merge(facts(snapshot)), **labels)
        parts(snapshot).each { |part, bytes| @out.add(:rss_part_bytes, { **labels, part: part }, bytes) }
        add_tags(snapshot.runs, labels)
        top(snapshot, sites.live).each { add_all(figures(_1), **labels, location: _1.location, tag: _1.tag) }
      end

      def add_all(values, **labels) = values.each { |name, value| @out.add(name, labels, value) }

      # A run that is still going counts too, since it may never end.
      def add_tags(runs, labels)
        running = runs.running.map { |run| Snapshot::Runs::Tag.new(run.tag, 0, run.peak_bytes, run.peak_bytes) }
        (runs.tags + running).group_by(&:name).each { |name, tags| add_all(tag_figures(tags), **labels, tag: name) }
      end

      def tag_figures(tags)
        { tag_runs_total: tags.sum(&:runs), tag_peak_bytes: tags.map(&:peak_bytes).max,
          tag_recent_peak_bytes: tags.map(&:recent_peak_bytes).max }
      end

      def figures(site)
        { site_memory_bytes: site.memory_bytes, site_live_bytes: site.live_bytes, site_object_bytes: site.object_bytes,
          site_mapped_bytes: site.mapped_bytes, site_survivor_bytes: site.survivors.live_bytes,
          site_survivor_memory_bytes: site.survivors.memory_bytes }
      end

      def totals(snapshot, sites)
        survivors = Tally.sum(sites.map(&:survivors))
        { **snapshot.total.held, survivor_bytes: survivors.live_bytes, survivor_memory_bytes: survivors.memory_bytes,
                                 allocated_bytes_total: sites.sum(&:total_bytes),
                                 allocations_total: sites.sum(&:allocations), frees_total: sites.sum(&:frees) }
      end

      def facts(snapshot)
        facts = snapshot.facts
        { rss_bytes: snapshot.rss, gc_runs_total: snapshot.gc[:count],
          major_gc_runs_total: snapshot.gc[:major_gc_count], sample_bytes: facts.number("sample"),
          object_sample_bytes: facts.number("objects"), started_late: facts.number("late"),
          dropped_blocks_total: facts.number("dropped_blocks"),
          start_time_seconds: facts.number("started") / 1000 }.compact
      end

      def parts(snapshot)
        Memory.new(snapshot).parts
      rescue Memory::Missing
        {}
      end

      def top(snapshot, sites)
        subject = "top-#{@by}-#{@limit}"
        held = Array(@store.read(snapshot, subject)).to_h { |id| [id, HYSTERESIS] }
        chosen = contenders(sites).max_by(@limit) { |site| weight(site) * held.fetch(site.id, 1) }
        ids = chosen.map(&:id).sort
        @store.write(snapshot, subject, ids) unless ids == held.keys
        chosen
      end

      # The sites that are large enough to be chosen, even allowing for the hysteresis.
      def contenders(sites)
        bar = sites.map { |site| weight(site) }.max(@limit).last.to_f / HYSTERESIS
        sites.select { |site| weight(site) >= bar }
      end

      def weight(site) = site.survivors.memory_bytes.then { |old| old + (site.memory_bytes - old).fdiv(YOUNG_DISCOUNT) }
    end
  end
end
