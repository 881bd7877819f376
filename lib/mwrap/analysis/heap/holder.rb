# frozen_string_literal: true

require_relative "dump"

module Mwrap
  module Heap
    # Where the memory of some of the ledger's sites piles up in a dump. It outlives the dump.
    class Holder
      BLOCK = "the block at "
      # Steps that are shown past the holder, towards one of the objects.
      STEPS_BELOW = 5
      # As many as dump/holder.c follows before it takes them for a linked list.
      LINKS = 8
      CHAIN = "(and so on, in a chain)"
      # The references of a large collection.
      LARGE = 32
      # Every running thread hangs from the first, and unrelated things from all of these.
      THREAD_ROOTS = %w[vm machine_context].freeze
      WIDE_ROOTS = [*THREAD_ROOTS, "global_tbl", "global_list"].freeze

      # Of the bytes that are new: the part that any object keeps, and of those the part that this holder has.
      attr_reader :share, :own_share
      # Of all the bytes, the part that is older and is not this holder's.
      attr_reader :innocent_share
      # What was made or filled during a watch: in Ruby's own tables, and elsewhere.
      attr_reader :table_bytes, :new_bytes
      # `steps` go on past the holder. `way` ends at it, or at the last large collection below it. `below` has the
      # Nodes from the holder on.
      attr_reader :steps, :way, :below, :root
      # The ledger's sites of the first large collection from the holder on, if a watch saw it grow. Those with most
      # bytes come first.
      attr_reader :collection_sites

      def initialize(dump, ledger_numbers)
        sites = ledger_numbers.sort.pack("L*")
        @number, example, @new_bytes, held, @own_bytes, older, older_here, @table_bytes = dump.graph.holder(sites)
        @share = part(held, new_bytes)
        @own_share = part(@own_bytes, held)
        @innocent_share = part(older - older_here, new_bytes + older)
        @path = @number.zero? ? [] : dump.graph.path(example)
        describe(dump)
      end

      def found? = @below.any?
      def shown_below = @below.first(STEPS_BELOW + 1)

      # Whether the memory of both piles up in one place, or one's in the other's.
      def same?(other) = holds?(other) || other.holds?(self)

      # Whether it is the very same place, with the same way down. By chance, one's way may end sooner.
      def same_collection?(other)
        shared = [steps.size, other.steps.size].min - 1
        holds?(other) && other.holds?(self) && steps.take(shared) == other.steps.take(shared)
      end

      # The same as `same?`, even if that place is a class or a root of the VM.
      def near?(other) = above?(other) || other.above?(self)

      # Whether classes pile up that are in no constant.
      def old_classes? = @below.drop(1).any? { |node| node.role == :module && node.detail }

      # Whether it is one object that keeps far more than Ruby knows of, as only an extension's can.
      def one_native_object? = @below.one? && @below.fetch(0).role == :object && @below.fetch(0).bytes * 2 < @own_bytes

      # The locations of the blocks whose Procs pile up, with what they capture.
      def blocks = @below.filter_map { |node| node.detail&.delete_prefix(BLOCK) if node.detail&.start_with?(BLOCK) }

      protected

      attr_reader :path

      def above?(other) = other.path.include?(@number)

      def holds?(other)
        node = @below.first or return false
        node.role != :module && !(node.root? && WIDE_ROOTS.include?(root)) && above?(other)
      end

      private

      def part(bytes, whole) = bytes.fdiv([whole, 1].max)

      def describe(dump)
        @below = @path.drop_while { |number| number != @number }.map { |number| dump.node(number) }
        first = dump.node(@path.first || 0)
        @root = (first.own_name if first.root?)
        describe_collections(dump.graph)
        @steps = shown_steps
      end

      def describe_collections(graph)
        large = @below.select { graph.references(_1.number).size >= LARGE }
        @way = (large.last || @below.first)&.path || []
        @collection_sites = large.take(1).flat_map { graph.newly_made(_1.number) }.sort_by(&:last).reverse.map(&:first)
      end

      def shown_steps
        link = second_link
        return [*link.path, CHAIN] if link

        steps = shown_below.last&.path || []
        @below.size > STEPS_BELOW + 1 ? [*steps, "..."] : steps
      end

      # Of a linked list that starts at the holder. Deep collections are more often a document.
      def second_link
        links = @below.select { |node| node.label == @below.fetch(0).label }
        links.fetch(1) if links.size >= LINKS && !%w[Array Hash].include?(links.fetch(0).label)
      end
    end
  end
end
