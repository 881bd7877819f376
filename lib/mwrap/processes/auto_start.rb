# frozen_string_literal: true

require_relative "late_start"

module Mwrap
  # Starts tracking for mwrap/auto, with the settings of MWRAP.
  module AutoStart
    NEEDING_LAUNCH = /\A\s*(?:trace|leaks)%?\s*:/i

    # Under the mwrap command, the program has not asked for the library, and so still gets its summary at exit.
    def self.call(keep_summary:)
      raise NotTrackingError if Platform::PROBLEM

      if Mwrap.tracking?
        Native.allow_summary if keep_summary
      elsif !ENV.key?("MWRAP_LAUNCH") || ENV.key?("MWRAP")
        LateStart.start_with(["listen:1", *entries])
      end
    end

    def self.entries
      Options.sound(ENV.fetch("MWRAP", "").b.split(",")) do |entry|
        "needs the mwrap command, as it must see the program from its start" if NEEDING_LAUNCH.match?(entry)
      end
    end
    private_class_method :entries
  end
end
