# frozen_string_literal: true

require_relative "../../snapshot/grouping"

module Mwrap
  module Text
    # Suggests the next step, from the top row and from what was recorded.
    class Hints
      UNRECORDED = { stack: "No stacks were kept for blocks. Record with `mwrap --stack all`.",
                     native: "No native stacks were kept. Record with `mwrap --native 32`.",
                     tag: "Nothing was tagged. Wrap work in `Mwrap.tag(name) { ... }`." }.freeze

      LOADER = /bootsnap|zeitwerk|kernel_require\.rb|bundled_gems\.rb|\A\(Ruby's library\)\z/
      GARBAGE = "Some of this may be garbage that waits for a GC. With a pid, `--gc` collects it first."
      BOOT = "This includes all that was loaded at boot. `mwrap report PID --watch 10s` shows what grows."

      def initialize(report, top)
        @report = report
        @top = top
        @contents = report.snapshots.map(&:contents)
      end

      def to_a = [grouping, loaders, classes, garbage, growth].compact

      private

      def grouping
        by = @report.by
        return line if %i[line app].include?(by)

        UNRECORDED.fetch(by) if UNRECORDED.key?(by) && !recorded?(by)
      end

      def loaders
        "The top row is a loader, which is charged for the code that it loads. `--by require` shows whose that is." if
          LOADER.match?(@top&.location.to_s) && @report.by != :stack
      end

      def classes
        top = @top
        return unless top && @report.by != :class && top.object_bytes >= [1_000_000, top.memory_bytes / 2].max

        "The top row is mostly Ruby objects. `--by class` shows of which classes."
      end

      def asked? = @contents.all? { |contents| contents.facts.text("occasion") == "request" }

      def growth
        return BOOT if asked? && !@report.history? && !@report.diff?
        return unless @report.watched? && @top

        "`gained` is what was seen in #{@report.seconds.round(1)} s, and `an hour` is extrapolated from it. " \
          "A small gain may be warm-up: watch for longer."
      end

      # A snapshot does not record whether a GC preceded it. If many live bytes are of age 0, none did.
      def garbage
        return unless @report.min_age.zero? && asked?

        all, aged = [0, 1].map { |age| @contents.sum { |contents| contents.live(age).first.sum } }
        GARBAGE if aged < all * 0.9
      end

      def recorded?(by) = by == :stack ? stacks? || native? : any_site?(by)

      def any_site?(field)
        @contents.any? { |contents| (1..contents.site_count).any? { |site| contents.public_send(field, site) != 0 } }
      end

      def stacks? = @contents.any? { |contents| contents.facts.text("stack") != "1" } && any_site?(:ruby)
      def callers? = stacks? || @top&.then { |row| row.object_bytes * 2 > row.memory_bytes }
      def native? = any_site?(:native)

      def line
        location = @top&.location
        return unless location
        return native_code unless location.match?(/:-?\d+\z/)

        paths = Paths.new(@contents.fetch(0).facts.libraries)
        return if paths.app?(location.rpartition(":").first)

        "The top line is #{paths.gem_name(location) ? "in a gem" : "not the application's"}. #{to_callers}"
      end

      def to_callers
        return "To see what calls it, record with `mwrap --stack all`, then report `--by app`." unless callers?

        @report.by == :app ? "`--by stack` shows its callers." : "`--by app` shows which of your lines led there."
      end

      def native_code
        step = native? ? "`--by stack` shows its C callers." : "To see its C callers, record with `mwrap --native 32`."
        "The top row has no Ruby line. #{step}"
      end
    end
  end
end
