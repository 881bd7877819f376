# frozen_string_literal: true

require "test_helper"
require "io/wait"
require "net/http"

# Programs to attach to, which are started without mwrap.
module AttachHelper
  # Where Yama lets only ancestors trace, a program can invite others.
  INVITATION = "require 'fiddle'; PRCTL = Fiddle::Function.new(Fiddle::Handle::DEFAULT['prctl'], " \
               "[Fiddle::TYPE_LONG] * 2, Fiddle::TYPE_INT); (INVITE = -> { PRCTL.call(0x59616d61, -1) }).call; "
  PUMA_APP = <<~'RUBY'
    require "json"
    require "zlib"
    KEPT = []
    run(lambda do |_env|
      KEPT << ("x" * 2000)
      [200, {}, [Zlib.gzip(JSON.generate(Array.new(20) { |n| { "id" => n, "text" => "row #{n} " * rand(200) } }))]]
    end)
  RUBY

  Program = Struct.new(:pid, :io) do
    def line = io.wait_readable(Children::SECONDS_BEFORE_HUNG) && io.gets(chomp: true)
    def ask(text = "") = io.puts(text) || line
    def state = File.read("/proc/#{pid}/status")[/^State:\s+(\S)/, 1]
    def traced? = !File.read("/proc/#{pid}/status").match?(/^TracerPid:\s+0$/)
  end

  def teardown
    @programs&.each do |program|
      Process.kill(:KILL, -program.pid)
      program.io.close
    end
    super
  end

  private

  def launch(*command, env: {})
    io = IO.popen(Children::ENVIRONMENT.merge(env), command, "r+",
                  chdir: folder, unsetenv_others: true, pgroup: true, err: %i[child out])
    Program.new(io.pid, io).tap { |program| (@programs ||= []) << program }
  end

  # The source must print "ready".
  def start(source, command: [Children::RUBY], **options)
    write("app.rb", "#{INVITATION}$stdout.sync = true; #{source}")
    launch(*command, "app.rb", **options).tap { |program| assert_equal "ready", program.line }
  end

  def attach(pid, *flags) = succeed(*Children::LAUNCHER, "attach", "--timeout", "100", *flags, pid.to_s).out
  def detach(pid, *flags) = succeed(*Children::LAUNCHER, "detach", *flags, pid.to_s).out

  def live_bytes(pid, location)
    rows = JSON.parse(succeed(*Children::LAUNCHER, "report", "--format", "json", pid.to_s).out).fetch("rows")
    rows.sum { |row| row["location"].end_with?(location) ? row["live_bytes"] : 0 }
  end

  def assert_refused(pattern, result)
    assert_equal 2, result.status.exitstatus, result.to_s
    assert_one_line pattern, result.err
  end

  def eventually
    (Children::SECONDS_BEFORE_HUNG * 20).times { yield ? (return true) : sleep(0.05) }
    flunk "it never happened"
  end

  # Yields while requests are being made, and returns how many there were of each outcome.
  def with_busy_puma
    write("config.ru", INVITATION + PUMA_APP)
    env = with_gem("puma", "6.6.1")
    puma = launch(Children::RUBY, "#{env["GEM_HOME"]}/bin/puma", *%w[-t4:4 -e production -b tcp://127.0.0.1:0],
                  env: env)
    address = URI(Enumerator.produce { puma.line.to_str }.lazy.filter_map { _1[%r{http://127\.0\.0\.1:\d+}] }.first)
    done = false
    clients = Array.new(3) { Thread.new { Hash.new(0).tap { |counts| counts[outcome(address)] += 1 until done } } }
    begin
      yield puma
    ensure
      done = true
    end
    clients.map(&:value).inject { |sum, counts| sum.merge(counts) { |_, *both| both.sum } }
  end

  def outcome(address)
    response = Net::HTTP.start(address.host, address.port, nil, max_retries: 0) { |http| http.get("/") }
    JSON.parse(Zlib.gunzip(response.body)).size == 20 ? response.code : "wrong body"
  rescue StandardError => e
    e.inspect
  end
end
