# frozen_string_literal: true

module Mwrap
  class Check
    # What is live once the garbage is gone: blocks by site, and objects by class.
    module Reading
      MOST_COLLECTIONS = 6
      # Less than this freed by a collection means that no chain of finalizers is still unwinding.
      SETTLED_BYTES = 256
      NAP = 0.002
      # For threads of which none has ended in the meantime.
      MOST_NAPS = 25
      # A nap counts for this many when no other thread is running.
      IDLE_NAPS = 5
      REST = 0.25
      # Ruby keeps the native thread of a finished Thread, and its blocks, for three seconds.
      LONGEST_REST = 4

      class << self
        # Yields keys, each with an amount and a number of blocks or objects. A key may come again.
        def take
          collect
          Census.counts.each { |name, count| yield Sites.key(Sites::CLASS, name), count, count }
          sites = Sites.new(Mwrap.snapshot)
          sites.each_live { |site, bytes, blocks| sites.keys(site).each { |key| yield key, bytes, blocks } }
        end

        def collect
          let_threads_finish
          MOST_COLLECTIONS.times do |done|
            before = Mwrap.stats[:live_bytes]
            GC.start
            break if done.positive? && before - Mwrap.stats[:live_bytes] < SETTLED_BYTES
          end
        end

        # Gives other threads some time, and says whether there are any. `threads` is how many there were.
        def rested?(threads)
          return false if Gauge.threads <= threads && Thread.list.one?

          deadline = Gauge.now + LONGEST_REST
          sleep REST
          sleep REST while Gauge.threads > threads + 2 && Gauge.now < deadline
          true
        end

        private

        # What another thread is about to free is no leak. The wait goes on while threads keep ending.
        def let_threads_finish
          fewest = Thread.list.size
          naps = 0
          while fewest > 1 && naps < MOST_NAPS
            sleep NAP
            threads = Thread.list
            worth = threads.one? { |thread| thread.status == "run" } ? IDLE_NAPS : 1
            naps = threads.size < fewest ? 0 : naps + worth
            fewest = threads.size if threads.size < fewest
          end
        end
      end
    end
  end
end
