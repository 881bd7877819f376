# frozen_string_literal: true

require_relative "platform"

# Stands in for mwrap.so where that cannot be built. Each method answers as the real one does with tracking off.
module Mwrap
  def self.tracking? = false
  def self.total_bytes_allocated = 0
  def self.total_bytes_freed = 0
  def self.reset = nil
  def self.clear = nil
  def self.[](_location) = nil
  def self.each(min = 0) = (enum_for(:each, min) unless block_given?)
  def self.dump(_io = nil, _min = 0) = nil
  def self.tag(_name) = yield

  def self.quiet
    depth = Thread.current[:__mwrap_scope__]
    begin
      yield Thread.current[:__mwrap_scope__] = depth.to_i + 1
    ensure
      Thread.current[:__mwrap_scope__] = depth
    end
  end

  # There are no pages.
  class HeapPageBody
    def self.each = (enum_for(:each) unless block_given?)

    def self.stat(hash = {})
      %w[lifespan deathspan].each do |kind|
        hash.update("#{kind}_max": -1, "#{kind}_min": -1, "#{kind}_mean": Float::INFINITY, "#{kind}_stddev": 0.0)
      end
      hash.update(resurrects: 0)
    end
  end

  # Whatever needs more than these raises, with the reason.
  module Native
    VERSION = Mwrap::VERSION

    def self.status = { problem: Platform::PROBLEM, allocator: nil, off: {} }
    def self.parse_options(_text) = { problems: {}, out: nil, trace: nil, dump_fd: nil }
    def self.stop = false # rubocop:disable Naming/PredicateMethod
    def self.usage = nil
    def self.method_missing(_name, *_arguments, **_options) = raise(NotTrackingError)
    def self.respond_to_missing?(_name, _include_private) = false
  end
end
