# frozen_string_literal: true

require_relative "../../snapshot/grouping"
require_relative "../growth/reading"

module Mwrap
  class Diagnosis
    # Names the sites of one snapshot by the application's line, as far as that is known.
    class Lines
      # Most sites hold next to nothing, and naming them all would take most of a diagnosis's time.
      LEAST_NAMED = 1024
      SMALL = "(small sites)"
      # Ruby makes these when a method is defined or first runs, so their stacks say nothing of its usual caller.
      MADE_ONCE = %w[(ment) (cref) (callcache) (constcache) (data)].freeze

      def initialize(snapshot, symbolizer)
        @snapshot = snapshot
        @contents = snapshot.contents
        @paths = Paths.new(snapshot.facts.libraries)
        @has_stacks = snapshot.facts.number("stack") > 1
        @places = Grouping.new(@contents, :line, CallTree.new, symbolizer)
        @apps = Grouping.new(@contents, :app, CallTree.new, symbolizer)
      end

      def place(site) = @places.key(site).to_s
      def tag(site) = @places.tag(site)
      def class_name(site) = @places.class_name(site)
      def app?(location) = location.match?(/:-?\d+\z/) && @paths.app?(location.rpartition(":").first)

      # A key that a site keeps from one snapshot to the next. Without --stack, only a few blocks have a stack.
      def key(site) = @has_stacks || @contents.kind_of(site) == :object ? @apps.key(site).to_s : place(site)

      # With stacks, many small sites may add up to a large row, so all are named.
      def large_key(site)
        return key(site) if @has_stacks || !@contents.ruby(site).zero?

        sizes.fetch(site) + @contents.peak_bytes(site) < LEAST_NAMED ? SMALL : key(site)
      end

      def reading(min_age) = Growth::Reading.of(@snapshot, min_age: min_age) { |site| large_key(site) }

      # The application's line that led to a key, or else the key.
      def line(key) = app?(key) ? key : callers.fetch(key, key)

      # The application's line of the first of the ledger's sites that has blocks. A gem's line may have many callers,
      # so only the site's own stack counts.
      def of_first_block(ledger_numbers)
        site = ledger_numbers.lazy.filter_map { @snapshot.block_site(_1) }.first or return
        @apps.key(site).to_s.then { |line| line if app?(line) }
      end

      # The application's lines whose calls of a method made what is live, with the most first.
      def callers_of(method)
        sums = Tally.new.add(@contents) { |site| @apps.key(site).to_s if innermost(site).end_with?(method) }.sums
        sums.keys.sort_by { |line| -sums.fetch(line).memory_bytes }
      end

      # The Sum of each key, but for Ruby itself.
      def sums = @sums ||= tally(Tally.new) { true }

      # The same, of what has outlived so many GCs.
      def survivors(min_age) = tally(Tally.new(min_age: min_age)) { true }

      # The same with the totals, of what has no tag.
      def untagged_sums = tally(Tally.new(totals: true)) { |site| @contents.tag(site).zero? }

      private

      def sizes = @sizes ||= @contents.live(0).first
      def tally(empty) = empty.add(@contents) { large_key(_1) if yield(_1) }.sums.except(SMALL, Frames::RUBY_ITSELF)

      # For each place, the line that most of its blocks with a stack came from, or else most of its objects.
      def callers
        @callers ||= begin
          sums = Tally.new.add(@contents) { |site| caller_key(site) }.sums
          ranked = sums.sort_by { |(_, _, is_object), sum| [is_object ? 0 : 1, sum.memory_bytes] }
          ranked.to_h { |(place, line, _), _| [place, line] }
        end
      end

      def innermost(site) = @contents.text(@contents.name(@contents.frame_of(@contents.ruby(site))))

      def caller_key(site)
        return if @contents.ruby(site).zero? || MADE_ONCE.include?(class_name(site))
        return unless app?(line = @apps.key(site).to_s)

        [place(site), line, @contents.kind_of(site) == :object]
      end
    end
  end
end
