# frozen_string_literal: true

require_relative "../../snapshot/grouping"
require_relative "../../support/mixins"

module Mwrap
  # The blocks that no pointer reaches, by site and largest first.
  class Leaks
    include Enumerable
    include Printable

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

    # Warnings about the accuracy of the rows.
    def notes
      threads = @scans.sum(&:unsettled_threads)
      unsettled = "#{threads} of the threads could not be stopped, so a few blocks that only their registers " \
                  "point to may be listed."
      merged = "#{@scans.size} processes are added up. What a fork inherited counts in each process that has it."
      [(unsettled if threads.positive?), bypassed, (merged if @scans.size > 1),
       *rows.then { @symbolizer.problems }].compact
    end

    def to_h
      { by: by, lost_bytes: lost_bytes, lost_blocks: lost_blocks, notes: notes, pids: snapshots.map(&:pid),
        ruby_itself: ruby_itself&.to_h&.except(:stack), rows: rows.map(&:to_h) }
    end

    private

    def bypassed
      names = snapshots.flat_map(&:bypassed).uniq
      return if names.empty?

      "Calls to #{names.join(", ")} bypass mwrap: blocks that they made cannot be found lost, and blocks that " \
        "they freed, or that only their blocks point to, may be listed."
    end

    def parts
      @parts ||= Mwrap.quiet do
        rows = {} #: Hash[Grouping::key, Row]
        tree = CallTree.new
        @scans.each { |scan| add(rows, scan, tree) }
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
      def stack = frames.map(&:label)
      def inspect = "#<#{self.class} #{location.inspect} lost_bytes=#{lost_bytes} lost_blocks=#{lost_blocks}>"

      # When rows are by stack, this is the innermost Ruby line, or else the innermost frame.
      def location
        return @key.to_s if @key.is_a?(String)

        frames.find { |frame| frame.file && !frame.object }&.source || stack.first.to_s
      end

      def to_h
        figures = { location: location, lost_bytes: lost_bytes, lost_blocks: lost_blocks, direct_bytes: direct_bytes,
                    direct_blocks: direct_blocks, indirect_bytes: indirect_bytes, indirect_blocks: indirect_blocks,
                    stack: stack }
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

    # One process's scan, as ext/mwrap/scan/search.h lays it out.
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
