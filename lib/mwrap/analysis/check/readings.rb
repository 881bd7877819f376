# frozen_string_literal: true

require_relative "../../support/clock"
require_relative "../../support/extension"
require_relative "../../support/procfs"
require_relative "curve"
require_relative "rounds"
require_relative "site_keys"

module Mwrap
  class Check
    # Every reading so far. It uses a fixed number of objects that hold only Integers, so that the check itself never
    # appears to retain objects.
    class Readings
      def initialize
        @columns = {}
        @iterations = []
        @starts = [0]
        @cells = []
        @baseline = Baseline.new
      end

      def iterations = @iterations.last || 0

      # The iterations at which the last round that is judged began.
      def last_round_start = span[-2]&.then { |reading| @iterations.fetch(reading) } || 0

      # How much one key has gained since the first reading.
      def gain(key) = @columns[key]&.then { |column| cell(@iterations.size - 1, column) - cell(0, column) } || 0

      # A Curve of the last two readings of one key, however close they are.
      def last_round(key) = Curve.new([2, 1].map { |back| point(@iterations.size - back, @columns.fetch(key)) })

      def record(iterations)
        start = @starts.fetch(-1)
        LiveMemory.take(@baseline) do |key, amount, blocks|
          at = start + (@columns[key] ||= @columns.size * 2)
          @cells[at] = @cells[at].to_i + amount
          @cells[at + 1] = @cells[at + 1].to_i + blocks
        end
        @iterations << iterations
        @starts << @cells.size
      end

      # A Curve for each key whose amount is higher now than at some reading in the judged span.
      def curves
        judged = span
        grown = @columns.select do |_, column|
          now = cell(judged.fetch(-1), column)
          judged.any? { |reading| cell(reading, column) < now }
        end
        grown.transform_values { |column| Curve.new(judged.map { |reading| point(reading, column) }) }
      end

      private

      # The indexes of the readings to judge. A round that a limit cut short is merged with the one before.
      def span
        first = @iterations.rindex { |count| count <= iterations / Curve::SPAN } || 0
        last = @iterations.size - 1
        (first...last).select { |reading| @iterations.fetch(reading) * Curve::SHORTEST_ROUND <= iterations } << last
      end

      def point(reading, column)
        Curve::Point.new(@iterations.fetch(reading), cell(reading, column), cell(reading, column + 1))
      end

      def cell(reading, column)
        at = @starts.fetch(reading) + column
        at < @starts.fetch(reading + 1) ? @cells[at].to_i : 0
      end
    end

    # What each site held at the first reading. Later ones are relative to that, so they skip the many sites of a large
    # application that never change.
    class Baseline
      def initialize
        # By the sites' numbers in the ledger, which are the same in every snapshot.
        @bytes = []
        @blocks = []
        @taken = false
      end

      # Yields each site that differs, with the bytes and blocks that it has gained. Mappings have no number in the
      # ledger, so they count from zero. Objects are counted exactly, by the census.
      def changes(snapshot)
        contents = snapshot.contents
        bytes, blocks, = contents.live(0)
        snapshot.ledger_numbers(1..contents.block_sites).each.with_index(1) do |number, site|
          keep(number, bytes[site], blocks[site]) unless @taken
          gained_bytes = bytes[site] - @bytes[number].to_i
          gained_blocks = blocks[site] - @blocks[number].to_i
          yield site, gained_bytes, gained_blocks if gained_bytes != 0 || gained_blocks != 0
        end
        contents.mapped_sites.each { |site| yield site, bytes[site], 0 }
        @taken = true
      end

      private

      def keep(number, bytes, blocks)
        @bytes[number] = bytes
        @blocks[number] = blocks
      end
    end

    # Measures what is live after garbage collection: blocks and mappings by site, objects by class, and the RSS
    # by part.
    module LiveMemory
      MOST_COLLECTIONS = 6
      # When a GC frees less than this, no chain of finalizers is still releasing memory.
      SETTLED_BYTES = 256
      PAUSE = 0.002
      # How many pauses to wait for another thread to end.
      MOST_PAUSES = 25
      # A pause counts as this many when no other thread is running.
      IDLE_PAUSES = 5
      REST = 0.25
      # Ruby keeps the native thread of a finished Thread, and its blocks, for three seconds.
      LONGEST_REST = 4

      # Nil if the pages are unknown. Only the RSS then shows the heap's growth.
      HEAP_PAGE = (GC::INTERNAL_CONSTANTS.fetch(:HEAP_PAGE_SIZE).to_i unless Native.status[:off].key?(:pages))

      class << self
        # Bytes of blocks, ledger and heap pages, garbage included. Cheap enough to ask between iterations.
        def held = Native.footprint.sum + (HEAP_PAGE&.*(GC.stat(:heap_allocated_pages)) || 0)

        # Yields each key with an amount and a count of blocks or objects. A key may be yielded more than once.
        # Mappings have no blocks, so they are judged as a table is: an engine's heap grows in steps, with pauses.
        def take(baseline)
          collect
          Census.counts.each { |name, count| yield SiteKeys.key(SiteKeys::CLASS, name), count, count }
          sites = SiteKeys.new(Snapshot.take)
          baseline.changes(sites.snapshot) { |site, bytes, blocks| sites.keys(site).each { yield _1, bytes, blocks } }
          parts(sites.snapshot).each { |name, bytes| yield SiteKeys.key(SiteKeys::PART, name), bytes, 0 }
        end

        # What a free function releases is left for the next GC, and may be old, so each GC is a full one.
        def collect
          let_threads_finish
          MOST_COLLECTIONS.times do |done|
            before, = Native.footprint
            Rounds.collect(full_mark: true)
            break if done.positive? && before - Native.footprint.first < SETTLED_BYTES
          end
        end

        # Gives other threads time to finish. `threads` is their number at the start.
        def wait_for_threads(threads)
          return if Procfs.threads(:self) <= threads && Thread.list.one?

          deadline = Clock.now + LONGEST_REST
          sleep REST
          sleep REST while Procfs.threads(:self) > threads + 2 && Clock.now < deadline
        end

        private

        # The mappings that have a site are left out of their part, as they have keys of their own.
        def parts(snapshot)
          parts = snapshot.memory.parts
          parts.merge(mapped: parts.fetch(:mapped) - snapshot.mapped_bytes, sites_mapped: snapshot.mapped_bytes)
        rescue Memory::Missing
          { unexplained: snapshot.rss - snapshot.live_bytes }
        end

        # Memory that another thread is about to free is not a leak, so this waits as long as threads keep ending.
        def let_threads_finish
          fewest = Thread.list.size
          pauses = 0
          while fewest > 1 && pauses < MOST_PAUSES
            sleep PAUSE
            threads = Thread.list
            worth = threads.one? { |thread| thread.status == "run" } ? IDLE_PAUSES : 1
            pauses = threads.size < fewest ? 0 : pauses + worth
            fewest = threads.size if threads.size < fewest
          end
        end
      end
    end

    # Counts Ruby's objects by class. It calls no method that a program may have redefined.
    module Census
      NAME_OF = Module.instance_method(:name)
      PARENT_OF = Class.instance_method(:superclass)

      class << self
        # A stale pointer may keep some of the last reading's curves, which get longer as a leak would.
        def counts
          all = Heap::Live.count_by_class.each_with_object(Hash.new(0)) { |(owner, count), by| by[name_of(owner)] += count }
          all.delete_if { |name, _| name.start_with?("Mwrap::Check::") }
        end

        # Once a Ractor has started, Ruby lists only shareable objects, and so not the running Check.
        def whole? = ObjectSpace.each_object(Check).any?

        def class_name(object) = name_of(Heap::Live.class_of(object))

        private

        # An anonymous class counts as its nearest named ancestor.
        def name_of(owner)
          named = NAME_OF.bind_call(owner)
          named && !named.start_with?("#") ? named : name_of(PARENT_OF.bind_call(owner) || BasicObject)
        end
      end
    end
  end
end
