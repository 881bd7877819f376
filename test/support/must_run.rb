# frozen_string_literal: true

require "set"

# Turns each way in which a test could be left out, or pass without checking anything, into a failure.
module MustRun
  # The checks on how a test class is defined.
  module Definitions
    def method_added(name)
      super
      return unless name.start_with?("test_")
      raise "#{self}##{name} is private, so it would never run" unless public_method_defined?(name)
      raise "#{self}##{name} is defined twice, so the first would never run" unless (@tests ||= Set.new).add?(name)
    end

    def runnable_methods
      super.tap { |names| raise "#{self} has no tests" if names.empty? && subclasses.empty? && self != MwrapTest }
    end
  end

  def self.included(test_class)
    test_class.extend(Definitions)
    ARGV << "--show-skips"
  end

  # For what this machine lacks. CI must lack nothing.
  def skip(message)
    ENV["CI"] ? flunk("CI may not skip a test: #{message}") : super
  end

  # For a feature that cannot exist on some Rubies. It is the only way to skip a test in CI.
  def needs_ruby(requirement)
    return if Gem::Requirement.new(requirement).satisfied_by?(Gem::Version.new(RUBY_VERSION))

    raise Minitest::Skip, "needs Ruby #{requirement}"
  end

  # Tests run in threads, where an exit would end the thread and leave no result.
  def capture_exceptions
    super do
      yield
    rescue SystemExit => e
      flunk "The test called exit with #{e.status}"
    end
  end

  def after_teardown
    super
    flunk "The test asserted nothing" if passed? && assertions.zero?
  end
end
