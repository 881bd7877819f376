# frozen_string_literal: true

require "zlib"
require "support/manual"
require "support/manual_plan"

# Runs the manual's commands through a shell, in a copy of test/fixtures/shop, as a reader would.
module FollowingTheManual
  include ManualPlan

  # Words that a run may or may not print.
  INCIDENTAL = %w[Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec].freeze

  def setup
    FileUtils.cp_r("#{Children::ROOT}/test/fixtures/shop/.", folder)
    FileUtils.mkdir("#{folder}/path")
    File.symlink(Children::RUBY, "#{folder}/path/ruby")
    File.symlink("#{Children::ROOT}/bin/mwrap", "#{folder}/path/mwrap")
    %w[examples bench].each { |name| File.symlink("#{Children::ROOT}/#{name}", "#{folder}/#{name}") }
  end

  private

  def shell_env = { "PATH" => "#{folder}/path:#{ENV.fetch("PATH")}", "COLUMNS" => "200", "TMPDIR" => folder }
  def part(name) = Manual.example(PARTS.fetch(name))

  # `filling` replaces placeholders, such as PID. The manual shows other programs' output for those in `unlike`.
  def follow(list, filling = {}, env: {}, unlike: [], **options)
    COMMANDS.fetch(list).each do |command, (status, pattern)|
      result = run_program("bash", "-c", fill(command, filling), env: shell_env.merge(env), **options)
      output = (result.out + result.err + written_by(command)).scrub

      assert_equal status, result.status.exitstatus, "#{command}\n#{result}"
      assert output.match?(pattern), "#{command} gave no #{pattern.inspect}:\n#{output[0, 4000]}"
      assert_prints_as_shown(command, output) unless unlike.include?(command)
    end
  end

  def fill(command, filling) = command.gsub(Regexp.union(filling.keys), filling)

  def written_by(command)
    path = File.join(folder, command[/ -o (\S+)/, 1].to_s)
    return "" unless File.file?(path)

    bytes = File.binread(path)
    (path.end_with?(".gz") ? Zlib.gunzip(bytes) : bytes).force_encoding("UTF-8")
  end

  # Figures differ from run to run, but every word of the output in the manual must be in the real output.
  def assert_prints_as_shown(command, output)
    Manual.transcripts.each do |shown_command, shown|
      next unless shown_command == command

      assert_empty words(shown) - words(output) - INCIDENTAL, "#{command}\n#{output}"
    end
  end

  def words(text) = text.gsub(/0x\h+/, "").scan(/[A-Za-z]{3,}/)

  # Yields the pid, and the output up to where it matches `ready`. Then it stops the command with SIGTERM.
  def serving(command, ready, env: {})
    log = "#{folder}/#{command.hash}.log"
    env = Children::ENVIRONMENT.merge(shell_env, env)
    pid = spawn(env, "bash", "-c", "exec env #{command}", in: File::NULL, %i[out err] => [log, "w"], chdir: folder,
                                                          unsetenv_others: true, pgroup: true)
    waiter = Process.detach(pid)
    yield pid.to_s, await_output(log, ready, waiter)
  ensure
    Process.kill(:TERM, pid) if waiter&.alive?
    Process.kill(:KILL, -pid) if waiter && !waiter.join(Children::SECONDS_BEFORE_HUNG)
  end

  def await_output(log, pattern, waiter)
    (Children::SECONDS_BEFORE_HUNG * 20).times do
      text = File.read(log, encoding: "UTF-8").scrub
      return text if text.match?(pattern)
      break if waiter.join(0.05)
    end
    flunk "The server never printed #{pattern.inspect}:\n#{File.read(log)}"
  end
end
