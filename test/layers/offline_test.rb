# frozen_string_literal: true

require "test_helper"

class OfflineLayersTest < MwrapTest
  def test_the_folders_of_the_heap_extension_include_one_way
    assert_equal({ "base" => [], "dump" => %w[base], "live" => %w[base], "binding" => %w[base dump live] },
                 uses("mwrap_heap"))
  end

  def test_the_folders_of_the_reader_of_cores_include_one_way
    assert_equal({ "file" => [], "stand_ins" => %w[file], "plain" => %w[file stand_ins],
                   "tracked" => %w[file stand_ins], "command" => %w[file plain stand_ins tracked] }, uses("mwrap_core"))
  end

  private

  def uses(extension)
    Globs.expand("#{ROOT}/ext/#{extension}/*/").to_h do |path|
      source = Globs.expand("#{path}*.[ch]").map { |file| File.read(file) }.join
      [File.basename(path), source.scan(%r{^#include "\.\./(\w+)/}).flatten.uniq.sort]
    end
  end
end
