# frozen_string_literal: true

require_relative "../../snapshot/frames"
require_relative "../../support/clock"
require_relative "../../support/procfs"
require_relative "curve"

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
      end

      def iterations = @iterations.last || 0

      # How much one key has gained since the first reading.
      def gain(key) = @columns[key]&.then { |column| cell(@iterations.size - 1, column) - cell(0, column) } || 0

      def record(iterations)
        start = @starts.fetch(-1)
        LiveMemory.take do |key, amount, blocks|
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
        def held
          stats = Mwrap.stats
          stats[:live_bytes] + stats[:bookkeeping_bytes] + (HEAP_PAGE&.*(GC.stat(:heap_allocated_pages)) || 0)
        end

        # Yields each key with an amount and a count of blocks or objects. A key may be yielded more than once.
        # Mappings have no blocks, so they are judged as a table is: an engine's heap grows in steps, with pauses.
        def take
          collect
          Census.counts.each { |name, count| yield SiteKeys.key(SiteKeys::CLASS, name), count, count }
          sites = SiteKeys.new(Snapshot.take)
          sites.live.each { |site, sum| sites.keys(site).each { |key| yield key, sum.memory_bytes, sum.live_blocks } }
          parts(sites.snapshot).each { |name, bytes| yield SiteKeys.key(SiteKeys::PART, name), bytes, 0 }
        end

        def collect
          let_threads_finish
          MOST_COLLECTIONS.times do |done|
            before = Mwrap.stats[:live_bytes]
            GC.start
            break if done.positive? && before - Mwrap.stats[:live_bytes] < SETTLED_BYTES
          end
        end

        # Gives other threads time to finish, and returns false if there are none. `threads` is the count at the start.
        def waited_for_threads?(threads)
          return false if Procfs.threads(:self) <= threads && Thread.list.one?

          deadline = Clock.now + LONGEST_REST
          sleep REST
          sleep REST while Procfs.threads(:self) > threads + 2 && Clock.now < deadline
          true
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
      CLASS_OF = Kernel.instance_method(:class)
      NAME_OF = Module.instance_method(:name)
      PARENT_OF = Class.instance_method(:superclass)

      class << self
        def counts
          # @type var classes: Hash[Class, Integer]
          classes = Hash.new(0).compare_by_identity
          ObjectSpace.each_object { |object| classes[CLASS_OF.bind_call(object)] += 1 }
          classes.each_with_object(Hash.new(0)) { |(owner, count), names| names[name_of(owner)] += count }
        end

        def class_name(object) = name_of(CLASS_OF.bind_call(object))

        private

        # An anonymous class counts as its nearest named ancestor.
        def name_of(owner)
          named = NAME_OF.bind_call(owner)
          named && !named.start_with?("#") ? named : name_of(PARENT_OF.bind_call(owner) || BasicObject)
        end
      end
    end

    # Gives a snapshot's sites keys that stay the same in later snapshots. A key is an Integer hash, so storing it keeps
    # no object alive. Its bits are, from the highest: identity, line and kind.
    class SiteKeys
      STACK = 0
      LINE = 1
      PROCESS = 2
      CLASS = 3
      # The kind of a stack inside the interpreter, with no Ruby code running.
      RUBY_ITSELF = 4
      # The kind of a part of the RSS.
      PART = 5
      KINDS = 8
      LINES = 1 << 22
      IDENTITIES = 1 << 36

      def self.key(kind, identity, line = identity.hash >> 36)
        ((((identity.hash % IDENTITIES) * LINES) + (line % LINES)) * KINDS) + kind
      end

      def self.line(key) = key / KINDS % LINES
      def self.class?(key) = key % KINDS == CLASS
      def self.part?(key) = key % KINDS == PART
      def self.ruby_itself?(key) = key % KINDS == RUBY_ITSELF

      attr_reader :snapshot

      def initialize(snapshot)
        @snapshot = snapshot
        @contents = snapshot.contents
        @frames = Frames.new(@contents, Symbolizer.new)
        @frame_hashes = []
        @node_hashes = [0]
      end

      # The Sum of each site that has blocks or mappings. Objects are counted exactly, by the census.
      def live = @live ||= Tally.new.add(@contents) { |site| site unless @contents.kind_of(site) == :object }.sums
      def mapped?(site) = @contents.kind_of(site) == :mapped

      # A site counts towards its stack, its line and the process, because a leak may be spread over many stacks.
      def keys(site)
        place = frame_hash(@contents.place(site)) + (mapped?(site) ? 1 : 0)
        stack = [place, node_hash(@contents.ruby(site)), node_hash(@contents.native(site))]
        return [SiteKeys.key(RUBY_ITSELF, stack)] if @frames.ruby_itself?(site)

        keys = [SiteKeys.key(STACK, stack, place), SiteKeys.key(LINE, place, place)]
        mapped?(site) ? keys : keys << PROCESS
      end

      private

      def frame_hash(frame)
        @frame_hashes[frame] ||= [@contents.kind(frame), @contents.bytes(@contents.file(frame)),
                                  @contents.position(frame), @contents.bytes(@contents.name(frame))].hash
      end

      def node_hash(node) = @contents.fold_stack(node, @node_hashes) { |outer, frame| [outer, frame_hash(frame)].hash }
    end
  end
end
