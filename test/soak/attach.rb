# frozen_string_literal: true

require "support/attaching"

# Attaches to a busy Puma on loopback and detaches, over and over. Run it with `rake soak`.
class AttachSoak < MwrapTest
  include AttachHelper

  CYCLES = Integer(ENV.fetch("CYCLES", 100))
  FLAGS = [[], %w[--stack all], %w[--native 16]].freeze

  def test_no_request_fails
    outcomes = with_busy_puma do |puma|
      CYCLES.times do |cycle|
        attach(puma.pid, *FLAGS[cycle % FLAGS.size])
        detach(puma.pid)
      end
    end
    puts "#{CYCLES} cycles on Ruby #{RUBY_VERSION}; requests by outcome: #{outcomes}"

    assert_equal ["200"], outcomes.keys
  end
end
