# frozen_string_literal: true

require_relative "../../snapshot/grouping"
require_relative "../../support/mixins"

module Mwrap
  # The blocks that no pointer reaches, by site and largest first.
  class Leaks
    include Enumerable
    include Printable

    IN_THE_MIDDLE = "A thread was in the middle of malloc or free, so the blocks that it was working on may be listed."
    UNDUMPED = "A core lacks any memory under MADV_DONTDUMP, and what only that points to would be listed."

    attr_reader :by

    # `scans` has the bytes of each process's scan. By default rows are by stack if stacks were kept, else by line.
    def initialize(scans, by: nil)
      @scans = scans.map { |bytes| Scan.new(bytes) }
      @by = Grouping.named(by || (@scans.any?(&:stacks?) ? :stack : :line))
      @symbolizer = Symbolizer.new
    end

    def each(&) = rows.each(&)
    def size = rows.size
    def empty? = rows.empty?
    def lost_bytes = rows.sum(&:lost_bytes)
    def lost_blocks = rows.sum(&:lost_blocks)
    def rows = parts.last
    def inspect = "#<#{self.class} #{lost_bytes} bytes in #{lost_blocks} blocks>"

    # The row of what Ruby lost with no Ruby code running, mostly at start-up. A program cannot fix that.
    def ruby_itself = parts.first

    # A snapshot of each process at the time of the scan.
    def snapshots = @scans.map(&:snapshot)

    # False if part of a core is missing, since that part may point to any of the rows' blocks.
    def proven? = snapshots.none? { |snapshot| snapshot.core&.lacks_pointers? }

    # False if a core had no ledger. Its rows are then Kinds.
    def lines? = @scans.all?(&:lines?)

    # Warnings about the accuracy of the rows.
    def notes
      merged = "#{@scans.size} processes are added up. What a fork inherited counts in each process that has it."
      [unsettled, bypassed, (merged if @scans.size > 1), *of_cores, *rows.then { @symbolizer.problems }].compact
    end

    def to_h
      { by: by, lost_bytes: lost_bytes, lost_blocks: lost_blocks, notes: notes, pids: snapshots.map(&:pid),
        proven: proven?, ruby_itself: ruby_itself&.to_h&.except(:stack), rows: rows.map(&:to_h) }
    end

    private

    def of_cores = CoreFacts.notes(snapshots) { |core| [*core.gaps, core.no_ledger, (UNDUMPED unless empty?)] }

    def unsettled
      threads = @scans.sum(&:unsettled_threads)
      return if threads.zero?
      return IN_THE_MIDDLE if snapshots.any?(&:core)

      "#{threads} of the threads could not be stopped, so a few blocks that only their registers point to " \
        "may be listed."
    end

    def bypassed
      names = snapshots.flat_map(&:bypassed).uniq
      return if names.empty?

      "Calls to #{names.join(", ")} bypass mwrap: blocks that they made cannot be found lost, and blocks that " \
        "they freed, or that only their blocks point to, may be listed."
    end

    def parts
      @parts ||= Mwrap.quiet do
        rows = {} #: Hash[key, Row]
        tree = CallTree.new
        @scans.each { |scan| scan.lines? ? add(rows, scan, tree) : add_kinds(rows, scan) }
        [rows.delete(Frames::RUBY_ITSELF), rows.values.sort_by { |row| -row.lost_bytes }.freeze]
      end
    end

    def add(rows, scan, tree)
      contents = scan.snapshot.contents
      grouping = Grouping.new(contents, @by, tree, @symbolizer)
      stacks = Grouping.new(contents, :stack, tree, @symbolizer)
      scan.each_loss do |site, figures, peeks|
        key = grouping.ruby_itself?(site) ? Frames::RUBY_ITSELF : grouping.key(site)
        (rows[key] ||= Row.new(key)).add(figures, peeks) { tree.stack(stacks.key(site).to_i) }
      end
    end

    def add_kinds(rows, scan)
      kinds = Kinds.new(scan.snapshot.contents, @symbolizer)
      scan.each_loss do |site, figures, peeks|
        key = kinds.of(site, figures)
        (rows[key] ||= Row.new(key)).add(figures, peeks) { [] }
      end
    end

    # The lost blocks of the sites that share a key. Indirect blocks are reachable only from other lost blocks.
    class Row
      PEEKS = 3

      # `frames` is the stack of the site that lost most, innermost first.
      attr_reader :direct_bytes, :direct_blocks, :indirect_bytes, :indirect_blocks, :peeks, :frames

      def initialize(key)
        @key = key
        @direct_bytes = @direct_blocks = @indirect_bytes = @indirect_blocks = 0
        @most = -1
        @peeks = []
        @frames = []
      end

      def lost_bytes = direct_bytes + indirect_bytes
      def lost_blocks = direct_blocks + indirect_blocks
      def kind = @key.then { |key| key if key.is_a?(Kinds::Kind) }
      def stack = frames.map(&:label)
      def inspect = "#<#{self.class} #{location.inspect} lost_bytes=#{lost_bytes} lost_blocks=#{lost_blocks}>"

      # When rows are by stack, this is the innermost Ruby line, or else the innermost frame.
      def location
        return @key.to_s unless @key.is_a?(Integer)

        frames.find { |frame| frame.file && !frame.object }&.source || stack.first.to_s
      end

      def to_h
        figures = { location: location, lost_bytes: lost_bytes, lost_blocks: lost_blocks, direct_bytes: direct_bytes,
                    direct_blocks: direct_blocks, indirect_bytes: indirect_bytes, indirect_blocks: indirect_blocks,
                    stack: stack, **kind.to_h }
        contents = peeks.map { |peek| { address: peek.address, size: peek.block_size, hex: peek.bytes.unpack1("H*") } }
        contents.empty? ? figures : figures.merge(peeks: contents)
      end

      # Adds one site. The block returns its frames, and is called only if the site is the largest so far.
      def add(figures, peeks)
        @direct_bytes += figures[0]
        @direct_blocks += figures[1]
        @indirect_bytes += figures[2]
        @indirect_blocks += figures[3]
        @peeks = (@peeks + peeks).first(PEEKS)
        return if figures[0] + figures[2] <= @most

        @most = figures[0] + figures[2]
        @frames = yield
      end
    end

    # The first bytes of a lost block.
    class Peek
      attr_reader :address, :block_size, :bytes

      def initialize(address, block_size, bytes)
        @address = address
        @block_size = block_size
        @bytes = bytes
      end
    end

    # One process's scan, as ext/mwrap/scan/findings.h lays it out.
    class Scan
      LENGTH_BYTES = 8
      PEEK_BYTES = 88
      LOSS_WIDTH = 5

      attr_reader :snapshot, :unsettled_threads

      def initialize(bytes)
        length = bytes.unpack1("Q").to_i
        Snapshot::Sections.damaged("a scan is cut short") if LENGTH_BYTES + length > bytes.bytesize
        @snapshot = Snapshot.new(bytes.byteslice(LENGTH_BYTES, length).to_s)
        @losses = @snapshot.sections.numbers("LOST", width: LOSS_WIDTH, limit: 2_000_000)
        @unsettled_threads = @snapshot.sections.numbers("SCAN", width: 1, limit: 1).sum
        @peeks = read_peeks(bytes, LENGTH_BYTES + length)
      end

      def lines? = snapshot.core&.ledger? != false
      def stacks? = snapshot.facts.number("stack") > 1 || snapshot.facts.number("native").positive?

      # Yields each site, its [direct bytes, direct blocks, indirect bytes, indirect blocks], and its peeks.
      def each_loss
        @losses.each_slice(LOSS_WIDTH).with_index(1) do |record, number|
          yield record.fetch(0), record.drop(1), @peeks.fetch(number, [])
        end
      end

      private

      def read_peeks(bytes, start)
        # @type var records: Array[untyped]
        records = start.step(bytes.bytesize - PEEK_BYTES, PEEK_BYTES).map { |at| bytes.unpack("@#{at}Q3a64") }
        records.group_by(&:first).transform_values do |peeks|
          peeks.map { |_, address, size, contents| Peek.new(address, size, contents.byteslice(0, size)) }
        end
      end
    end
  end
end

# Last, because reopening the class before it is defined would trigger its autoload, a circular require.
require_relative "kinds"
