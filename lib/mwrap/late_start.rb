# frozen_string_literal: true

module Mwrap
  # Turns Mwrap.start's options into those of MWRAP, and starts.
  module LateStart
    KEYS = { stack: "stack", native: "bt", sample: "sample", out: "out", every: "every", keep: "keep",
             listen: "listen", sockets: "sockets" }.freeze

    # Returns false if tracking was on already.
    def self.call(options)
      entries = options.compact.map { |name, value| entry(name, value) }
      return false if Mwrap.tracking?

      problem = Native.start(entries.join(","))
      raise NotTrackingError, "cannot start tracking: #{problem}." if problem

      true
    end

    def self.entry(name, value)
      key = KEYS.fetch(name) { raise ArgumentError, "unknown option #{name.inspect}; use #{KEYS.keys.join(", ")}" }
      text = { true => "1", false => "0" }.fetch(value) { value.to_s }
      problem = Native.parse_options("#{key}:#{text}")[:problems].values.first
      problem = "cannot have a comma in it" if text.include?(",")
      raise ArgumentError, "#{name}: #{problem}, but got #{value.inspect}" if problem

      "#{key}:#{text}"
    end
    private_class_method :entry
  end
  private_constant :LateStart
end
