# frozen_string_literal: true

require_relative "../heap/holder"
require_relative "advice"
require_relative "evidence"
require_relative "finding"
require_relative "plain_steps"

module Mwrap
  class Diagnosis
    # Rows that grow for one reason, in any number of processes.
    class Cause
      # Of its new objects' bytes. A line that loaded a library long ago has old code too.
      CODE_SHARE = 0.05
      CODE = "(iseq)"
      MOST = 0.6
      TURNOVER = "Most of the new objects only replace older ones, so the holder may be a cache beside the leak."
      BUFFERS = ["String", "Array", "(hidden string)", "(hidden array)"].freeze
      MAY_STOP = "If it is a Hash or Set that also deletes entries, it may stop once it is full."
      RUBYS_TABLE = "So may one of Ruby's own tables, which is charged to the line that last enlarged it."
      # With more new objects than this for each new block, as after a boot, they show nothing about the blocks.
      MOST_OBJECTS_A_BLOCK = 100

      attr_reader :rows

      def initialize(rows, evidence)
        @rows = rows.sort_by { |row| -row.gain }
        @evidence = evidence
        @subjects = @rows.group_by(&:subject).sort_by { |_, own| -own.sum(&:gain) }.to_h
      end

      def holder = held_row&.then { @evidence.holder(_1) }

      def notable?
        @subjects.any? { |one, own| own.sum(&:gain) >= one.least_gain && (own.any?(&:steady?) || spread?(one, own)) }
      end

      def finding(kind = self.kind)
        Finding.new(kind, bytes, bytes_per_hour: rows.sum(&:resident_rate).round, **place, estimated: estimated?,
                                 **holding(kind), advice: Advice.for(kind, holder), summary: summary(kind))
      end

      def kind
        return :mapped if share { |row| row.share(row.sum.mapped_bytes) } > 0.5
        return :lost if share { |row| @evidence.lost_share(row) } > 0.5
        return :compiled if !filling? && compiled?

        kept? ? :retained : unkept_kind
      end

      private

      def held_row = rows.find { |row| @evidence.holder(row) }

      def holding(kind)
        row = held_row
        return {} unless row && shows_holder?(kind)

        line = @evidence.enlarged_at[row.key]
        { held_by: PlainSteps.of(holder&.steps.to_a), enlarged_at: (line unless line == location) }
      end

      # A running thread is alive by itself, so only a holder with a name, such as a pool, says anything.
      def shows_holder?(kind)
        kind == :threads ? !Heap::Holder::THREAD_ROOTS.include?(holder&.root.to_s) : !%i[lost native].include?(kind)
      end

      def unkept_kind = !dumped? && (worst.snapshot.why_off(:objects) || too_many_objects?) ? :growing : :native
      def too_many_objects? = worst.kept_objects > [new_blocks, 10].max * MOST_OBJECTS_A_BLOCK
      def new_blocks = @subjects.fetch(worst).sum { |row| row.sum.live_blocks * row.share(row.gain) }
      def filling? = rows.fetch(0).filling?
      def dumped? = rows.any? { |row| @evidence.dumped?(row) }
      def worst = @subjects.keys.fetch(0)
      def sum = @sum ||= Tally.sum(rows.map(&:sum))
      def estimated? = worst.snapshot.sampled? || (sum.object_bytes.positive? && worst.snapshot.objects_sampled?)
      def place = { location: location, tag: tag, lines: lines, pids: @subjects.keys.map(&:pid) }

      def bytes = rows.sum { |row| row.sum.resident_bytes * @evidence.guilty_share(row) }.round

      def summary(kind)
        [Advice::SUMMARIES.fetch(kind), *(room if filling?), (holders_doubt if kind == :retained)].compact.join(" ")
      end

      def holders_doubt
        own = holder&.own_share or return
        return "Several holders keep them, and the one shown has #{percent(own)}." if own < MOST

        TURNOVER if worst.object_count&.turnover?(rows.fetch(0).key)
      end

      def room
        ["A buffer or table is filling, and has #{Units.bytes(rows.fetch(0).sum.nonresident_bytes)} of room left.",
         (MAY_STOP unless BUFFERS.include?(holder&.below.to_a.first&.label.to_s)), (RUBYS_TABLE unless dumped?)]
      end

      def percent(share) = share < 0.01 ? "under 1%" : "about #{(share * 100).round}%"

      # Rows that are too small to be judged alone count if they have the steady growth that no other row has.
      def spread?(subject, own)
        unclaimed = (subject.total_growth - subject.growth) * subject.hours
        unclaimed >= subject.least_gain && own.sum(&:gain).between?(unclaimed / 2, unclaimed * 2) &&
          (own.size > 2 || take_turns?(subject, own))
      end

      # A single load often has two rows. After a late start, they may be replacing a cache's unseen entries.
      def take_turns?(subject, own) = own.size == 2 && !subject.snapshot.late? && subject.joint_growth(own).positive?

      # The part of the gain for which the block, given each row, returns its share.
      def share = rows.sum { |row| row.gain * yield(row) }.fdiv([rows.sum(&:gain), 1].max)

      # The code of an old copy of a class is only part of what its holder keeps.
      def compiled?
        return false if holder&.old_classes?

        rows.sum { _1.new_object_bytes(CODE) } > rows.sum(&:new_object_bytes) * CODE_SHARE ||
          holder&.below.to_a.any? { |node| node.label == CODE }
      end

      def kept?
        return true if share { |row| @evidence.kept_share(row) } >= Evidence::KEPT_SHARE

        !dumped? && buffers?
      end

      # With no dump, blocks that fill or that come with old objects are taken for objects' buffers.
      def buffers?
        return true if filling? || rows.any? { |row| row.subject.old_objects?(row) }

        worst.kept_objects >= [new_blocks / 2, 10].max && !too_many_objects?
      end

      # The Sums of all sites, by the name that the block gives each. It may give none.
      def by_site(rows)
        sums = {} #: Hash[String, Tally::Sum]
        rows.each do |row|
          row.sites.each { |site, own| yield(row.subject.lines, site)&.then { (sums[_1] ||= Tally::Sum.new) << own } }
        end
        sums
      end

      def lines
        places = Hash.new(0.0)
        rows.each do |row|
          share = @evidence.guilty_share(row)
          row.sites.each { |site, own| places[row.subject.lines.place(site)] += own.resident_bytes * share }
        end
        places.max_by(Finding::MOST_LINES, &:last).map { |place, bytes| { location: place, bytes: bytes.floor } }
      end

      # Most of what a request's block captures may have been made by middleware, outside the request's tag.
      def tag = tag_of(rows) || tag_of(rows.group_by(&:line)[location].to_a)

      # What the line made at boot has no tag, and may be more than the growth.
      def tag_of(rows)
        name, tagged = by_site(rows) { |lines, site| lines.tag(site) }.max_by { |_, own| own.memory_bytes }
        name if tagged && tagged.memory_bytes * 4 >= rows.sum(&:gain)
      end

      def location
        by_gain = rows.group_by(&:line).sort_by { |_, own| -own.sum(&:gain) }.map(&:first)
        (holders_lines + by_gain).find { |line| worst.lines.app?(line) } || by_gain.fetch(0)
      end

      # A block that piles up is the cause of all that it captures, wherever that was made. A finalizer's block is
      # usually made in a helper, so the line that defines it comes first.
      def holders_lines
        found = holder or return []
        (worst.lines.callers_of("define_finalizer") if found.root == "finalizers").to_a + found.blocks
      end
    end
  end
end
