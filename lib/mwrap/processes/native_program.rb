# frozen_string_literal: true

require_relative "../support/procfs"
require_relative "../support/library"

module Mwrap
  # A program that is built with the gem. It is installed like a library, beside mwrap.so.
  class NativeProgram
    attr_reader :path

    def initialize(name)
      @path = Library.beside(name)
    end

    # It may lack its exec bit. The loader can run it without one.
    def command
      return [path] if File.executable?(path)

      File.stat(path)
      [Procfs.maps(:self)[%r{/\S*/ld(?:-|64\.)[^/\s]*$}], path].compact
    end
  end
end
