# frozen_string_literal: true

require_relative "../../support/clock"
require_relative "../../support/extension"
require_relative "../../support/procfs"
require_relative "census"
require_relative "rounds"
require_relative "site_keys"

module Mwrap
  class Check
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
  end
end
