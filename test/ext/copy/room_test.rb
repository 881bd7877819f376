# frozen_string_literal: true

require "test_helper"

# Dumps and scans in a container that is nearly full. The cgroup's files are mocked, in a private mount namespace.
class CopyRoomTest < MwrapTest
  LAYOUTS = { v2: %w[. memory.max memory.current inactive_file],
              v1: %w[memory memory.limit_in_bytes memory.usage_in_bytes total_inactive_file] }.freeze
  PRELUDE = <<~'RUBY'
    require "mwrap"
    def use(megabytes) = File.write("usage", "#{megabytes * 1_000_000}\n").then { File.rename("usage", ARGV[0]) }
    def outcomes(**options)
      [-> { Mwrap::Heap.dump("a.json", **options) }, -> { Mwrap.leaks(**options) }].map do |work|
        work.call && "done"
      rescue Mwrap::Error => e
        e.message
      end
    end
  RUBY

  LAYOUTS.each_key do |version|
    define_method("test_#{version}_refuses_with_the_figures_unless_forced") do
      dump, scan, *forced = in_container(version, "use(990); puts outcomes, outcomes(force: true)").lines(chomp: true)

      assert_match(/\Athe heap dump needs about \d+ MB, and the container has 10 MB left of its 1000 MB.*--force/, dump)
      assert_match(/\Athe leak scan needs about \d+ MB, and the container has 10 MB left of its 1000 MB/, scan)
      assert_equal %w[done done], forced
    end

    define_method("test_#{version}_counts_page_cache_as_room") do
      assert_equal "done\ndone\n", in_container(version, "use(990); puts outcomes", cache: 500_000_000)
    end

    define_method("test_#{version}_ends_a_copy_when_the_room_runs_out") do
      message = in_container(version, <<~RUBY)
        use(100)
        File.mkfifo("pipe")
        Thread.new { ($reader = File.open("pipe")).gets and use(995) }
        Mwrap::Heap.dump("pipe") rescue puts $!.message
      RUBY

      assert_match(/\Athe heap dump was ended, because the container had less than 27 MB left of its 1000 MB/, message)
    end
  end

  def test_the_commands_refuse_and_take_force
    statuses = in_container(:v2, <<~RUBY)
      use(990)
      commands = [%W[heap dump \#$$ -o a.json], %W[leaks --alone \#$$], %w[leaks true]]
      puts commands.product([[], ["--force"]]).map { |words, flag|
        said = IO.popen([*#{LAUNCHER}, *words.dup.insert(words[0] == "heap" ? 2 : 1, *flag)], err: %i[child out], &:read)
        [$?.exitstatus == 2, said.include?("10 MB left")].inspect
      }
    RUBY

    assert_equal ["[true, true]", "[false, false]"] * 3, statuses.lines(chomp: true)
  end

  private

  def in_container(version, source, cache: 0)
    place, limit, usage, cache_key = LAYOUTS.fetch(version)
    write("cgroup/#{place}/#{limit}", "1000000000\n")
    write("cgroup/#{place}/memory.stat", "anon 1\n#{cache_key} #{cache}\n")
    write("app.rb", PRELUDE + source)
    succeed("unshare", "-rm", "sh", "-c", 'mount --bind cgroup /sys/fs/cgroup && exec "$@"', "sh",
            *LAUNCHER, RUBY, "app.rb", "cgroup/#{place}/#{usage}", env: { "MWRAP" => "sockets:#{folder}" }).out
  end
end
