# frozen_string_literal: true

require "test_helper"

class MovingBlockTest < MwrapTest
  def test_a_snapshot_has_a_block_that_another_thread_is_reallocating
    env = { "LD_PRELOAD" => "#{LIBRARY}:#{fixture_library("stuck_realloc.c")}" }
    write("app.rb", <<~RUBY)
      require "fiddle"
      block = Fiddle.malloc(5_000_000)
      realloc = Fiddle::Function.new(Fiddle::Handle::DEFAULT["realloc"], %i[size_t size_t], :size_t)
      Thread.new { realloc.call(block, 7_777_777) }
      IO.new(8).gets
      $stdout.syswrite(Mwrap.snapshot.rows.find { _1.location == "app.rb:2" }&.live_bytes.to_i / 100_000) && exit!(0)
    RUBY

    IO.pipe do |reader, writer|
      assert_equal "50", succeed(RUBY, "-I#{ROOT}/lib", "-rmwrap", "app.rb", env:, 8 => reader, 9 => writer).out
    end
  end
end
