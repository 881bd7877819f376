# frozen_string_literal: true

require "test_helper"
require "support/listening"

# REPEAT heap dumps and as many scans (default 100), beside the libraries that are hardest on a copy.
class CopiesSoak < MwrapTest
  include Listening

  REPEAT = Integer(ENV.fetch("REPEAT", 100))

  def test_a_busy_grpc_client_and_its_server
    env = with_gem("grpc", "1.85.0").merge("GRPC_ENABLE_FORK_SUPPORT" => "1")
    echo = "load #{"#{ROOT}/test/fixtures/grpc_echo.rb".dump}"
    listening(echo, env: env) do |server, _, port|
      listening("ARGV << '#{port.to_i}'; #{echo}", env: env) do |client, pipe|
        copy_often(client)
        copy_often(server, REPEAT / 10)
        pipe.puts

        assert_equal ["ok"], JSON.parse(pipe.gets).tap { |outcomes| puts "gRPC calls: #{outcomes}" }.keys
      end
    end
  end

  def test_under_verniers_allocation_profiling
    needs_ruby ">= 3.2.1"
    listening(<<~RUBY, env: with_gem("vernier", "1.12.0")) do |pid, pipe|
      require "vernier"
      Vernier.profile(allocation_interval: 100) do
        puts
        Array.new(200) { |n| "row \#{n}" } until $stdin.wait_readable(0.002)
      end
      puts "done"
    RUBY
      copy_often(pid)
      pipe.puts

      assert_equal "done\n", pipe.gets
    end
  end

  def test_beside_native_threads_that_share_one_arena
    listening(<<~RUBY, env: { "MALLOC_ARENA_MAX" => "1" }) { |pid| copy_often(pid, REPEAT / 5) }
      library = Fiddle.dlopen(#{fixture_library("native_threads.c").dump})
      Fiddle::Function.new(library["start_churning"], [], Fiddle::TYPE_VOID).call
      puts
      sleep
    RUBY
  end

  private

  def copy_often(pid, times = REPEAT)
    times.times do
      assert_match(/"part":"end"/, ask(pid, "heap dump").last[-300..])
      assert_match(/\Aok /, ask(pid, "leaks").first)
    end

    assert_empty Dir.glob("/proc/#{pid}/task/*/children").map { |file| File.read(file) }.join
  end
end
