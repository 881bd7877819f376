# frozen_string_literal: true

require "rbconfig"
require_relative "../repeat"

$VERBOSE = nil
sources = %w[optparse.rb fileutils.rb net/http.rb uri/generic.rb].map do |name|
  File.read(File.join(RbConfig::CONFIG.fetch("rubylibdir"), name), encoding: "UTF-8")
end
Bench.repeat(66) do
  sources.each { |source| RubyVM::InstructionSequence.compile(source) }
end
