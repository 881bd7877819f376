# frozen_string_literal: true

module Mwrap
  module Heap
    # An object or a root in a dump.
    class Node
      ROLES = %i[absent object internal module root stack_root].freeze
      # A longer path has its middle left out.
      LONGEST_PATH = 40
      ROOTS = { "vm" => "the VM", "machine_context" => "a machine stack", "global_tbl" => "global variables",
                "global_list" => "globals of C code", "end_proc" => "at_exit blocks" }.freeze

      attr_reader :number, :bytes, :label, :role

      def initialize(graph, number)
        @graph = graph
        @number = number
        @address, role, @bytes, *texts = graph.describe(number)
        @role = ROLES.fetch(role)
        label, @own_name, @holder = texts.map { |text| text && Snapshot::Facts.text(text) }
        @label = label.to_s
      end

      def address = format("0x%x", @address)
      def root? = %i[root stack_root].include?(role)
      def retained_bytes = @graph.retained(number)
      def generation = @graph.origin(number).last
      def file = @graph.origin(number).first&.then { |path| Snapshot::Facts.text(path) }
      def location = file&.then { |path| "#{path}:#{@graph.origin(number)[1]}" }
      def references = @graph.references(number).map { |other| Node.new(@graph, other) }

      # How it reads in a path.
      def step
        return "root #{@own_name}#{" (#{ROOTS[@own_name.to_s]})" if ROOTS.key?(@own_name)}" if root?
        return "#{@holder} (#{label})" if @holder

        role == :module && @own_name ? "#{label.downcase} #{@own_name}" : label
      end

      # The steps of the shortest path from a root, with this one last. Empty if there is no path.
      def path
        numbers = @graph.path(number)
        hidden = numbers.size - LONGEST_PATH
        return steps(numbers) unless hidden > 1

        [*steps(numbers.first(LONGEST_PATH / 2)), "(#{Formats::Units.count(hidden)} more steps)",
         *steps(numbers.last(LONGEST_PATH / 2))]
      end

      private

      def steps(numbers)
        numbers.map { |other| Node.new(@graph, other).step }.chunk(&:itself).map do |step, run|
          run.one? ? step : "#{step} ×#{run.size}"
        end
      end
    end
  end
end
