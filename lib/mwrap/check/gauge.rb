# frozen_string_literal: true

module Mwrap
  class Check
    # The clock, and the size of the process. Cheap enough to ask between iterations.
    module Gauge
      HEAP_PAGE = GC::INTERNAL_CONSTANTS.fetch(:HEAP_PAGE_SIZE, 1 << 16).to_i
      CGROUP_LIMITS = %w[/sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes].freeze

      class << self
        def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

        def held
          stats = Mwrap.stats
          stats[:live_bytes] + stats[:bookkeeping_bytes] + (GC.stat(:heap_allocated_pages) * HEAP_PAGE)
        end

        def rss = kilobytes("/proc/self/status", /^VmRSS:\s*(\d+)/) || 0

        def threads = read("/proc/self/status")[/^Threads:\s*(\d+)/, 1].to_i

        # No more than a quarter of the room that is left.
        def affordable(bytes)
          address_space = Process.getrlimit(:AS).first - kilobytes("/proc/self/status", /^VmSize:\s*(\d+)/).to_i
          containers = CGROUP_LIMITS.filter_map { |path| read(path)[/\A\d+/]&.then { |limit| limit.to_i - rss } }
          rooms = [address_space, *containers, kilobytes("/proc/meminfo", /^MemAvailable:\s*(\d+)/)].compact
          (rooms.min.to_i / 4).clamp(bytes / 64, bytes)
        end

        private

        def kilobytes(path, pattern) = read(path)[pattern, 1]&.then { |digits| digits.to_i * 1024 }

        def read(path)
          File.binread(path)
        rescue SystemCallError
          ""
        end
      end
    end
  end
end
