# frozen_string_literal: true

require "test_helper"

# Runs scripts that have mwrap on their load path, and no preload.
module LateHelper
  HELPERS = <<~RUBY.gsub("\n", "; ")
    def function(library, name, result = Fiddle::TYPE_VOID) = Fiddle::Function.new(library[name], [], result, need_gvl: true)
    def sizes(location) = location ? location.each.map { |size, _| size }.grep(7000..7999).sort : []
    def all_sizes = locations.flat_map { |name| sizes(Mwrap[name]) }.sort
    def lazily(path) = Fiddle::Handle.new(path, Fiddle::RTLD_LAZY)
  RUBY

  private

  def late(source, env: {}, flags: [])
    observe(HELPERS + source, env: { "LD_PRELOAD" => nil }.merge(env), flags: ["-I#{Children::ROOT}/lib", *flags])
  end

  def library(*flags) = fixture_library("late_library.c", *flags)
end
