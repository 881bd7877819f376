# frozen_string_literal: true

require_relative "failure"
require_relative "platform"

module Mwrap
  # The compiled files. They are all in the folder of the loaded mwrap.so, which may not be on the load path.
  module Library
    def self.path
      $LOADED_FEATURES.reverse_each.find { |path| path.b.end_with?("/mwrap.so") } or
        raise Failure, Platform::PROBLEM || "cannot find mwrap.so. Reinstall the gem."
    end

    def self.beside(name) = File.join(File.dirname(path), "#{name}.so")
  end
end
