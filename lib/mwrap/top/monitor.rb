# frozen_string_literal: true

module Mwrap
  class Top
    # The watched processes, as they come and go.
    class Monitor
      attr_reader :members, :symbolizer

      # With no root, every process that can be asked.
      def initialize(root, alone: false, gc: true)
        @root = root
        @alone = alone
        @gc = gc
        @members = []
        @symbolizer = Symbolizer.new
        @measuring = false
      end

      def gc? = @gc
      def measuring? = @measuring
      def answering = @members.select(&:sample)
      def baseline_time = @baseline_time ||= Time.now

      def measure_growth
        @baseline_time = Time.now unless @measuring
        @measuring = true
        @members.each(&:hurry)
      end

      def mark
        measure_growth
        @baseline_time = Time.now
        @members.each(&:mark)
      end

      # Returns the threads that ask. The block is called as each is done.
      def poll(&)
        known = @members.to_h { |member| [member.pid, member] }
        remotes = find(known.keys)
        @members = remotes.map { |remote| known[remote.pid] || Member.new(remote.pid, @symbolizer, gc: @gc) }
        @members.each_with_index.map { |member, at| member.poll(remotes.fetch(at), measuring: @measuring, &) }
      end

      def poll_and_wait
        poll.each(&:join)
        raise Failure, @members.filter_map(&:problem).first || NONE if answering.empty?
      end

      private

      # Workers that outlive their master stay in view.
      def find(known)
        listed = Remote.listed
        fresh = wanted(listed.map(&:pid)) - [Process.pid]
        listed.select { |remote| known.include?(remote.pid) || (fresh.include?(remote.pid) && remote.reachable?) }
      end

      def wanted(all)
        root = @root or return all
        @alone ? [root] : [root, *Remote::Sockets.descendants(root)]
      end
    end
  end
end
