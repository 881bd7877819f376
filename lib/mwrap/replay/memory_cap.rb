# frozen_string_literal: true

module Mwrap
  class Replay
    # How much memory a trace may ask for.
    module MemoryCap
      SHARE = 0.75
      FALLBACK = 1 << 30
      CGROUP_LIMITS = %w[/sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes].freeze

      # Most of what the machine, or the container, has to spare.
      def self.default
        limits = CGROUP_LIMITS.filter_map { |path| number_in(path, /\A(\d+)/) }
        available = number_in("/proc/meminfo", /^MemAvailable:\s+(\d+)/)
        least = [*limits, available ? available * 1024 : FALLBACK].min || FALLBACK
        (least * SHARE).to_i
      end

      # `4096`, `512m` or `1.5 GiB`.
      def self.parse(text)
        size = text.b.strip.downcase.match(/\A(\d{1,18}(?:\.\d+)?) *(?:([kmgt])i?)?b?\z/)
        bytes = size ? (size[1].to_f * (1 << (10 * " kmgt".index(size[2] || " ").to_i))).to_i : 0
        raise Failure, "--max-memory needs a size, such as 4g, but got \"#{text}\"." unless bytes.positive?

        [bytes, 1 << 60].min
      end

      def self.number_in(path, pattern)
        File.read(path)[pattern, 1]&.to_i
      rescue SystemCallError
        nil
      end
      private_class_method :number_in
    end
  end
end
