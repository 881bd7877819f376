# frozen_string_literal: true

require_relative "options"

module Mwrap
  # Starts tracking in a process that has no preload, with the options of Mwrap.start.
  module LateStart
    KEYS = { stack: "stack", native: "bt", sample: "sample", objects: "objects", out: "out", every: "every",
             alarm: "alarm", keep: "keep", out_limit: "out_limit", listen: "listen", sockets: "sockets" }.freeze
    # These have no spelling in MWRAP.
    DEFAULTS = [[:objects, true], [:alarm, true]].freeze

    # Runs the block with tracking on, and then leaves tracking as it was.
    def self.during(options)
      started = start(options)
      begin
        yield
      ensure
        Native.stop if started
      end
    end

    # Returns false if tracking was on already.
    def self.start(options)
      raise NotTrackingError if Platform::PROBLEM

      entries = (options.compact.to_a - DEFAULTS).map { |name, value| entry(name, value) }
      check_folder(options.compact)
      start_with(entries)
    end

    # The same, with entries of MWRAP that have been checked.
    def self.start_with(entries)
      return false if Mwrap.tracking?

      problem = Ractor.current == Ractor.main ? Native.start(entries.join(",")) : "this is not the main Ractor"
      return true unless problem
      return false if Mwrap.tracking? # Another thread started it first.

      raise NotTrackingError, "cannot start tracking: #{problem}."
    end

    def self.check_folder(options)
      dependent = (Options::NEEDING_OUT & KEYS.values_at(*options.keys)).first
      raise ArgumentError, "#{dependent}: needs out: as well" if dependent && !options.key?(:out)
      return unless options.key?(:out)

      folder = File.absolute_path(options[:out].to_s.b.gsub("%%", "%"), Dir.pwd.b)
      folder = File.dirname(folder) until File.exist?(folder)
      return if File.directory?(folder) && File.writable?(folder)

      raise ArgumentError, "out: needs a folder that this process can write to, but got #{options[:out].to_s.inspect}"
    end

    def self.entry(name, value)
      key = KEYS.fetch(name) { raise ArgumentError, "unknown option #{name.inspect}; use #{KEYS.keys.join(", ")}" }
      text = { true => "1", false => "0" }.fetch(value) { value.to_s }
      entry = Options.entry(key, text)
      problem = Options.problem_with(entry)
      raise ArgumentError, "#{name}: #{problem}, but got #{value.inspect}" if problem

      entry
    end
    private_class_method :check_folder, :entry
  end
  private_constant :LateStart
end
