# frozen_string_literal: true

require "test_helper"
require "support/cluster"

# Tests of the commands that ask running processes.
class ProcessesTest < MwrapTest
  include Cluster

  MB = 1_000_000
  # Holds 3 MB. It takes orders from files, so that a test knows when they are done.
  APP = <<~'RUBY'
    require "fiddle"
    require "mwrap"
    KEPT = []
    def hold(megabytes) = KEPT << ("h" * (megabytes * 1_000_000))
    def more = KEPT << ("m" * 2_000_000)
    def drip = KEPT << ("d" * 10_000)
    def lose = 20.times { Fiddle.malloc(50_000) }
    def litter = 5.times { "g" * 1_000_000 }
    def worker = fork { Process.setproctitle("worker \e[31m") && hold(4) && warn("worker #{$$}") || sleep }
    def outer_caller = Mwrap.tag("boot") { hold(3) }
    trap("TERM") { Process.kill(:KILL, 0) }
    outer_caller
    warn "ready"
    loop do
      drip if $dripping
      next sleep(0.02) unless File.exist?("order")

      eval(File.read("order").tap { File.delete("order") })
    end
  RUBY
  HOLD, MORE, DRIP, LOSE, LITTER = (4..8).map { |line| "app.rb:#{line}" }

  private

  def with_app(*flags)
    write("app.rb", APP)
    with_server("app", *launched(flags, "app.rb")) do |pid|
      await_log("app", /^ready$/)
      yield pid
    end
  end

  def order(code)
    @orders = @orders.to_i + 1
    File.rename(write("next", "#{code}; warn 'done #{@orders}'"), "#{folder}/order")
    await_log("app", /^done #{@orders}$/)
  end

  def start_worker = order("worker").then { Integer(await_log("app", /^worker \d+$/)[/^worker (\d+)$/, 1]) }
  def cli(*words, **options) = succeed(*LAUNCHER, *words.map(&:to_s), **options)
  def json(*words) = JSON.parse(cli(*words, "--format", "json").out)
  def pids(result) = result.fetch("processes").map { |process| process["pid"] }.sort
  def row(result, location) = result.fetch("rows").find { |row| row["location"].end_with?(location) }
  def megabytes(result, location) = row(result, location).to_h.fetch("live_bytes", 0) / MB

  def assert_refused(pattern, *words)
    result = mwrap(*words.map(&:to_s))
    assert_equal [2, ""], [result.status.exitstatus, result.out], result.to_s
    assert_one_line pattern, result.err
  end
end
