# frozen_string_literal: true

require "test_helper"
require "shellwords"
require "support/listening"

# The README's commands and code, as they are written there.
class ReadmeTest < MwrapTest
  include Listening

  README = File.read("#{ROOT}/README.md", encoding: "UTF-8")
  COMMANDS = README.lines.grep(/\A\|/).join.scan(/`(mwrap [^`]+)`/).flatten
  BY_LINE = /\Amwrap (report|top|leaks|diagnose)(?!.*(class|require))/
  APP = <<~RUBY
    require "fiddle"
    def work = Fiddle.malloc(2000)
    1000.times { work }
    (puts; loop { work; sleep 0.002 }) if ENV["SERVE"]
  RUBY

  def test_the_commands_for_programs
    write("app.rb", APP)
    COMMANDS.grep_v(/PID|heap/).each do |command|
      result = run_command(command)

      assert_equal command.include?("check") ? 1 : 0, result.status.exitstatus, "#{command}\n#{result}"
      assert_includes result.out + result.err, "app.rb:2" if command.match?(/\Amwrap (ruby|check)|--by/)
    end
  end

  def test_the_commands_for_a_running_process
    listening(APP, env: { "SERVE" => "1" }) do |pid|
      COMMANDS.grep(/PID|heap/).grep_v(/attach/).each do |command|
        result = run_command(command.sub("PID", pid.to_s))

        assert_equal [command.match?(/leaks|diagnose/) ? 1 : 0, ""], [result.status.exitstatus, result.err], command
        assert_includes result.out, "app.rb:3" if command.match?(BY_LINE)
      end
    end
  end

  def test_attaching
    write("app.rb", "$stdout.sync = true\n#{APP}")
    IO.popen(ENVIRONMENT.merge("SERVE" => "1"), [RUBY, "app.rb"], chdir: folder, unsetenv_others: true) do |server|
      server.gets

      assert_includes run_command(COMMANDS.grep(/attach/).fetch(0).sub("PID", server.pid.to_s)).out, "Tracking process"
    ensure
      Process.kill(:KILL, server.pid)
    end
  end

  def test_the_example_gives_the_output_that_is_shown
    shown = summary_rows(README[/^```console\n.*?\n(.*?)```/m, 1])
    location, (bytes, blocks) = summary_rows(run_command(README[/^\$ (mwrap .*)/, 1], chdir: ROOT).err).first

    assert_equal shown.keys.first, location
    assert_in_delta shown[location].first, bytes, 50_000
    assert_in_delta shown[location].last, blocks, 100
  end

  def test_the_ruby_code
    out = succeed(RUBY, "-I#{ROOT}/lib", write("app.rb", README[/^```ruby\n(.*?)```/m, 1])).out

    assert_match(/\+1\.0 MB .*app\.rb:5/, out)
    assert_includes out, "$cache"
  end

  def test_every_link_in_the_manual_leads_somewhere
    pages = ["#{ROOT}/README.md", *Dir.glob("#{ROOT}/docs/*.md")]
    broken = pages.flat_map do |page|
      File.read(page, encoding: "UTF-8").scan(/\]\((?!http)([^)#]*)#?([^)]*)\)/).reject do |path, anchor|
        target = path.empty? ? page : File.expand_path(path, File.dirname(page))
        File.exist?(target) && (anchor.empty? || anchors(target).include?(anchor))
      end
    end

    assert_empty broken
  end

  private

  def run_command(command, **options)
    words = command.shellsplit.drop(1).map { |word| word == "ruby" ? RUBY : word }
    mwrap(*words, **options)
  end

  def anchors(page)
    File.read(page, encoding: "UTF-8").scan(/^#+ (.*)/).flatten.map { _1.downcase.delete("^a-z0-9 _-").tr(" ", "-") }
  end
end
