# frozen_string_literal: true

module Mwrap
  # The estimated figures of one request or job, for a log.
  Usage = Struct.new(:peak_bytes, :allocated_bytes, :seconds) do
    # @implements Usage

    def to_s = format("peak_mb=%.1f allocated_mb=%.1f seconds=%.3f", peak_bytes / 1e6, allocated_bytes / 1e6, seconds)

    # With work that came after it, such as sending the body.
    def +(other)
      Usage.new([peak_bytes, other.peak_bytes].max, allocated_bytes + other.allocated_bytes, seconds + other.seconds)
    end

    def log(logger, tag) = logger.info("mwrap: #{self} tag=#{tag.to_s.dup.force_encoding(Encoding::UTF_8).inspect}")
  end
end
