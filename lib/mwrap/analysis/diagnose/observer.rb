# frozen_string_literal: true

require_relative "../memory/memory"
require_relative "../report/sources"

module Mwrap
  class Diagnosis
    # Takes the readings of a watch. A full GC copies the heap pages that a fork still shares, so it spares a
    # process that has such pages and is idle, and all of them if the container lacks the room.
    class Observer
      LEAST_SHARED = 4 << 20
      # Less than these since a process's last GC is idleness.
      LEAST_OBJECTS = 2000
      LEAST_BYTES = 256 << 10
      SECONDS_TO_SEE_WORK = 0.25
      # A process ends its focus after 15, and a long watch would then see less than a short one.
      SECONDS_TO_RENEW_FOCUS = 8
      NO_ROOM = "The workers were not collected, since the container lacks the room for the pages that a GC copies. " \
                "Old garbage may pass for growth. `--force` goes on."
      DISABLED = "mwrap ran no GC while the program had disabled it. Garbage may pass for growth, and a leak may " \
                 "not show. `--force` collects anyway, which harms a program that relies on having no GC."

      attr_reader :notes

      # The block gets warnings.
      def initialize(selection, force:, &warn)
        @selection = selection
        @force = force
        @warn = warn
        @collections = Hash.new { |all, identity| all[identity] = [] }
        @remotes = {}
        @in_focus = {}
        @work = {}
        @notes = []
      end

      # Yields the number of each round. Where the RSS is must be read in all processes before the GC of any.
      def histories(seconds)
        round = -1
        first = survey
        watch = Report::Watch.new(seconds, pause: ->(time) { pause(time) }) do
          yield round += 1
          is_last = round == Report::Watch::STEPS
          before = is_last ? measure : (first if round.zero?)
          @selection.ask { |remote| read(remote, before&.[](remote.pid), !is_last) }
        end
        watch.histories { |message| @notes << message.sub(/\A./, &:upcase) }
      end

      # A program that disables the GC may keep raw addresses, or count objects as memory_profiler does.
      def gc = @force || :if_enabled

      def size = @remotes.size
      def remote(snapshot) = @remotes.fetch(snapshot.facts.identity)

      # Pairs of a measured snapshot, and the reading that followed it.
      def collections(snapshot) = @collections[snapshot.facts.identity]

      private

      def measure = @selection.ask { |remote| [remote.pid, remote.memory(&@warn)] }.to_h

      def survey
        snapshots = measure
        shared = snapshots.transform_values { shared_heap(_1) }.select { |_, bytes| bytes >= LEAST_SHARED }
        @notes << NO_ROOM unless room?(snapshots.values, shared.values.sum)
        @selection.ask { |remote| @work[remote.pid] = work(remote) if shared.key?(remote.pid) }
        sleep SECONDS_TO_SEE_WORK if shared.any?
        snapshots
      end

      def shared_heap(snapshot)
        part = snapshot.why_off(:pages) ? :mapped : :heap_pages
        Memory.find(snapshot)&.sharing&.then { _1.parts.fetch(part).shared }.to_i
      end

      def room?(snapshots, bytes) = @force || snapshots.filter_map { Memory.find(_1)&.container&.room }.all?(bytes..)
      def work(remote) = [remote.gc_stat.fetch(:total_allocated_objects, 0), remote.status.number("bytes_allocated")]

      def collect?(remote)
        before = @work[remote.pid] or return true
        return false if @notes.include?(NO_ROOM)

        now = work(remote)
        return false if now[0] - before[0] < LEAST_OBJECTS && now[1] - before[1] < LEAST_BYTES

        @work[remote.pid] = now
        true
      end

      def read(remote, before, goes_on)
        asked = collect?(remote) && gc
        remote.snapshot(gc: asked, &@warn).tap do |snapshot|
          @notes |= [DISABLED] if asked == :if_enabled && snapshot.facts.number("gc_disabled").positive?
          collections(snapshot) << [before, snapshot] if before
          @remotes[snapshot.facts.identity] = remote
          focus(snapshot.facts.identity) if goes_on
        end
      end

      def pause(seconds)
        deadline = Clock.now + seconds
        while deadline - Clock.now > SECONDS_TO_RENEW_FOCUS
          sleep SECONDS_TO_RENEW_FOCUS
          @in_focus.each { |identity, answers| focus(identity) if answers }
        end
        sleep [deadline - Clock.now, 0.0].max
      end

      # An older mwrap in the process does not know the request, and the watch works without it. A process that does
      # not answer is left alone until its next reading.
      def focus(identity)
        @remotes.fetch(identity).focus(start: !@in_focus.key?(identity))
        @in_focus[identity] = true
      rescue Remote::Unreachable
        @in_focus[identity] = false if @in_focus.key?(identity)
      end
    end
  end
end
