# frozen_string_literal: true

# Runs tests from Ruby's source with the Ruby of the same version: bare, and then under mwrap with each of MODES.
# Some fail bare too, as they expect a build folder. The results must be the same.
require "open3"
require "rbconfig"
require "tmpdir"

SOURCE = ARGV.fetch(0)
LIBRARY = File.expand_path("../../lib/mwrap/mwrap.so", __dir__)
MODES = ENV.fetch("MODES", "objects:1m objects:all").split
FILES = %w[ruby/test_gc.rb ruby/test_gc_compact.rb ruby/test_objectspace.rb ruby/test_weakmap.rb
           objspace/test_objspace.rb ruby/test_settracefunc.rb ruby/test_thread.rb ruby/test_thread_cv.rb
           ruby/test_thread_queue.rb ruby/test_fiber.rb].freeze

def output_of(mode, *arguments)
  env = { "RUBYOPT" => nil, "RUBYLIB" => nil, "LD_PRELOAD" => (LIBRARY if mode), "MWRAP" => mode }
  Dir.mktmpdir { |folder| Open3.capture2e(env, RbConfig.ruby, *arguments, chdir: folder).first.scrub }
end

# Each of these returns the count of tests, and the names of those that failed.
def bootstrap(mode)
  text = output_of(mode, "#{SOURCE}/bootstraptest/runner.rb", "--ruby=#{RbConfig.ruby} --disable-gems", "-q")
  [text[%r{^(?:PASS all |FAIL \d+/)(\d+) tests}, 1], text.scan(/^#\d+ (test_\w+\.rb:\d+)/).flatten.sort]
end

def unit(mode, file)
  text = output_of(mode, "#{SOURCE}/test/runner.rb", "--tty=no", "#{SOURCE}/test/#{file}")
  [text[/^(\d+) tests, /, 1], text.scan(/^ +\d+\) (?:Failure|Error):\n([\w:]+#\w+)/).flatten.sort]
end

version = File.read("#{SOURCE}/include/ruby/version.h").scan(/define RUBY_API_VERSION_M\w+ +(\d+)/).join(".")
abort "The source is of Ruby #{version}. Run this with that Ruby." unless RUBY_VERSION.start_with?("#{version}.")

same = ["bootstraptest", *FILES].map do |name|
  bare, *tracked = [nil, *MODES].map { |mode| name == "bootstraptest" ? bootstrap(mode) : unit(mode, name) }
  abort "#{name} did not finish without mwrap." unless bare.first
  puts "#{name}: #{bare.first} tests, of which #{bare.last.size} fail bare"
  MODES.zip(tracked).reject { |_, result| result == bare }.each do |mode, (count, failed)|
    puts "  with #{mode}: #{count || "no"} tests, and these differ: #{(failed | bare.last) - (failed & bare.last)}"
  end.empty?
end
exit same.all?
