# frozen_string_literal: true

require "rbconfig"

$VERBOSE = nil
sources = %w[optparse.rb fileutils.rb net/http.rb uri/generic.rb].map do |name|
  File.read(File.join(RbConfig::CONFIG.fetch("rubylibdir"), name), encoding: "UTF-8")
end
(Float(ENV.fetch("SCALE", 1)) * 100).to_i.times do
  sources.each { |source| RubyVM::InstructionSequence.compile(source) }
end
