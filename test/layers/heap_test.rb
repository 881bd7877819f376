# frozen_string_literal: true

require "test_helper"

class HeapLayersTest < MwrapTest
  MAY_USE = { "base" => [], "dump" => %w[base], "live" => %w[base], "binding" => %w[dump live] }.freeze

  def test_the_folders_of_the_heap_extension_include_one_way
    uses = Globs.expand("#{ROOT}/ext/mwrap_heap/*/").to_h do |path|
      source = Globs.expand("#{path}*.[ch]").map { |file| File.read(file) }.join
      [File.basename(path), source.scan(%r{^#include "\.\./(\w+)/}).flatten.uniq.sort]
    end

    assert_equal MAY_USE, uses
  end
end
