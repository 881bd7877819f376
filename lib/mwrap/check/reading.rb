# frozen_string_literal: true

module Mwrap
  class Check
    # What is live once the garbage is gone: blocks by site, and objects by class.
    module Reading
      MOST_COLLECTIONS = 6
      # Less than this freed by a collection means that no chain of finalizers is still unwinding.
      SETTLED_BYTES = 256
      NAP = 0.002
      MOST_NAPS = 25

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

        private

        # What another thread is about to free is no leak.
        def let_threads_finish
          others = Thread.list - [Thread.current]
          MOST_NAPS.times do |naps|
            break if others.empty? || (naps.positive? && others.none? { |thread| thread.status == "run" })

            sleep NAP
          end
        end
      end
    end
  end
end
