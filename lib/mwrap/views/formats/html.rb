# frozen_string_literal: true

require_relative "../html/html"
require_relative "../text/text"

module Mwrap
  module Formats
    # Builds the data for the HTML report, and writes the page.
    class Html
      MAX_SPIKES = 10
      MAX_ROWS = 2000

      def initialize(report, notes: [])
        @report = report
        @notes = notes
        @labels = Text::Labels.new(report.snapshots)
      end

      def write(io)
        io << Mwrap::Html.render(to_h)
      end

      def to_h
        flame = Flame.new(@report)
        { title: @report.snapshots.fetch(0).title, notes: notes(flame), diff: @report.diff?,
          estimated: @report.estimated?, objects_estimated: @report.objects_estimated?, total: @report.total.held,
          by: @report.by.to_s, processes: processes, timeline: timeline, spikes: spikes,
          ended: @report.ended.left_out, rows: rows.map { |row| shortened(row.to_h) }, flame: graph(flame.to_h) }
      end

      private

      def shortened(row) = row.merge(location: @labels.shorten_all(row.fetch(:location)))
      def timeline = @report.timeline&.then { |all| all.merge(growers: all.fetch(:growers).map { shortened(_1) }) }
      def graph(flame) = flame.merge(names: flame.fetch(:names).map { |name| @labels.shorten_all(name) })

      def spikes
        return [] if @report.diff? || !@report.spikes.tagged?

        @report.spikes.rows.first(MAX_SPIKES).map do |row|
          row.to_h.except(:lines, :stack).merge(location: @labels.shorten_all(row.location.to_s))
        end
      end

      def notes(flame)
        count = @report.rows.size
        [*(@report.coverage.verdict if @report.rows.any?(&:trend) && @report.growers.empty?), *(@notes | @report.notes),
         ("The table has the #{MAX_ROWS} largest of #{count} rows. JSON and CSV have all." if count > MAX_ROWS),
         ("The flame graph's smallest frames are merged into their callers." if flame.cut?)].compact
      end

      def processes
        @report.snapshots.map do |snapshot|
          { pid: snapshot.pid, title: snapshot.title, time: snapshot.facts.number("time"), rss: snapshot.rss,
            **snapshot.total.held, ended: @report.ended.include?(snapshot) }
        end
      end

      # Keeps the fastest growers, however small, and then the rows with the largest figure of either sign.
      def rows
        all = @report.rows
        all & (@report.growers.first(100) | all.max_by(MAX_ROWS) { |row| @report.figure(row).abs }).first(MAX_ROWS)
      end
    end

    # The tree of memory for the HTML flame graph. If it is too big for a page, the lightest
    # frames are merged into their callers, so that the totals stay right.
    class Flame
      MAX_NODES = 50_000

      def initialize(report)
        rows = report.stack_rows
        @tree = report.tree
        @own = Array.new(@tree.size, 0)
        @rows = rows.to_h { |row| [Integer(row.key), row] }
        @rows.each { |node, row| @own[node] = row.memory_bytes }
        @weights = @own.map(&:abs)
        (@tree.size - 1).downto(1) { |node| @weights[@tree.caller_of(node)] += @weights[node] }
        @too_light = @weights.drop(1).max(MAX_NODES + 1).fetch(MAX_NODES, 0)
      end

      def cut? = @too_light.positive?

      def to_h
        names = {} #: Hash[String, Integer]
        nodes = [] #: Array[Array[Integer]]
        indexes = [-1]
        1.upto(@tree.size - 1) do |node|
          outer = indexes[@tree.caller_of(node)]
          label = name(node, outer)
          nodes << [outer, names[label] ||= names.size, 0] if label
          indexes << (label ? nodes.size - 1 : outer)
          add(nodes[indexes[node]], @rows.fetch(node)) unless @own[node].zero?
        end
        { names: names.keys, nodes: nodes }
      end

      private

      # A node is its caller, its name and its own bytes. If those are not all blocks, its objects and mappings follow.
      def add(node, row)
        node[2] += row.memory_bytes
        return if row.memory_bytes == row.live_bytes

        node[3, 2] = [node[3].to_i + row.object_bytes, node[4].to_i + row.mapped_bytes]
      end

      # The node's label, or nil to merge it into its caller. An outermost frame has no caller, so it stays.
      def name(node, outer)
        @tree.frames[@tree.frame_of(node)].label if @weights[node] > (outer.negative? ? 0 : @too_light)
      end
    end
  end
end
