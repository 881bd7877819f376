# frozen_string_literal: true

require "etc"
require_relative "../../support/procfs"

module Mwrap
  class Report
    # What the snapshots in a folder show of one process's life, or of one host's. Times are in milliseconds.
    class Lifetime
      # A periodic snapshot is due `every` after the previous one was written, which may take this long.
      WRITING = 1000

      # `newest` is the newest snapshot's Facts. `interval` is nil unless periodic snapshots were written.
      attr_reader :newest, :started, :interval

      # The occasions that follow the RSS and not the clock, so that silence says nothing.
      UNTIMED = %w[start rise].freeze

      # `facts` are those of one process's snapshots, oldest first.
      def self.of_process(facts)
        newest = facts.fetch(-1)
        started = newest.number("started")
        gap = shortest_gap(facts, started)
        every = newest.number("every")
        new(newest, started, gap && every.positive? ? [gap, every + WRITING].min : gap,
            untimed: facts.all? { |one| UNTIMED.include?(one.text("occasion")) })
      end

      def self.shortest_gap(facts, started)
        periodic = facts.select { |one| one.text("occasion") == "periodic" }.map { |one| one.number("time") }
        periodic.each_index.map { |at| periodic.fetch(at) - (at.zero? ? started : periodic.fetch(at - 1)) }.min
      end
      private_class_method :shortest_gap

      def self.of_host(lifetimes)
        last = lifetimes.max_by(&:last_seen) || lifetimes.fetch(0)
        new(last.newest, lifetimes.map(&:started).min.to_i, lifetimes.filter_map(&:interval).max)
      end

      def initialize(newest, started, interval, untimed: false)
        @newest = newest
        @untimed = untimed
        @started = started
        @interval = interval
      end

      def pid = newest.number("pid")
      def host = newest.bytes("host")
      def title = newest.bytes("title")
      def launched = newest.number("launched")
      def last_seen = [newest.number("time"), started].max
      def exited? = newest.at_exit?
      def untimed? = @untimed
      def local? = host == Etc.uname.fetch(:nodename).b

      # A process that started later has only been given its pid.
      def alive_here? = local? && !exited? && Procfs.started(pid)&.then { |time| time <= started + WRITING } == true

      # It is gone, and no snapshot shows when.
      def vanished? = untimed? && local? && !alive_here?
    end

    # Picks the last processes that were alive together, which are those that a report of a folder counts.
    class Cohort
      # How long before the rest a process may exit and still have ended with them: its own age, within these bounds.
      SHUTDOWN = (3000..60_000)
      # A process whose pid was taken over sooner than this was a wrapper, such as `bundle exec`.
      WRAPPER = 2000

      # Each host is judged alone, so that its clock need not agree with the others. Then whole hosts are compared.
      def self.last_of(lifetimes)
        newest = lifetimes.max_by(&:last_seen)
        hosts = lifetimes.reject { |life| life.vanished? && life != newest }.group_by(&:host).values.to_h do |all|
          together = new(all).members
          [Lifetime.of_host(together), together]
        end
        new(hosts.keys).members.flat_map { |host| hosts.fetch(host) }
      end

      def initialize(lifetimes)
        @lifetimes = lifetimes
        @last_start = lifetimes.map(&:started).max.to_i
        @last_seen = lifetimes.map(&:last_seen).max.to_i
        @running = lifetimes.reject(&:exited?).map(&:last_seen).max.to_i
        @by_pid = lifetimes.group_by { |life| [life.host, life.pid] }
      end

      # Never empty: if all have ended in turn, it has the one that was seen last.
      def members
        together = @lifetimes.select { |life| life.exited? ? ended_with_the_rest?(life) : still_running?(life) }
        together.empty? ? @lifetimes.max_by(1, &:last_seen) : together
      end

      # Those that left no snapshot at exit, and are not known to be running or to have called exec as they started.
      def unfinished
        @lifetimes.reject(&:exited?).select do |life|
          pid_taken_over?(life) ? life.last_seen - life.started > WRAPPER : !life.alive_here?
        end
      end

      def gone?(life) = life.local? || pid_taken_over?(life)

      private

      def ended_with_the_rest?(life)
        return false if life.last_seen <= @last_start && life.started < @last_start
        return false if @running == @last_seen && @running > life.last_seen

        @last_seen - life.last_seen <= (life.last_seen - life.started).clamp(SHUTDOWN)
      end

      # With no snapshot at exit, a process is running, or was killed, or called exec.
      def still_running?(life)
        return false if pid_taken_over?(life)
        return true if life.untimed? && life.alive_here?

        interval = life.interval
        silence = @last_seen - life.last_seen
        return interval.nil? || silence <= (interval * 1.5) + SHUTDOWN.begin if life.last_seen >= @last_start

        # A newer process may be its replacement, so it gets little benefit of the doubt.
        on_time?(life) && !run_over?(life)
      end

      def pid_taken_over?(life)
        @by_pid.fetch([life.host, life.pid]).any? { |other| !other.equal?(life) && other.started >= life.last_seen }
      end

      # Whether its command was run again since it was last seen, or has exited without it.
      def run_over?(life)
        same_run, others = @lifetimes.select { _1.host == life.host }.partition { _1.launched == life.launched }
        return true if run_again?(others, same_run.map(&:title), life)

        ending = exit_since(same_run, life)
        !ending.nil? && (ending <= @last_start || replaced?(same_run, life))
      end

      def exit_since(same_run, life)
        same_run.select { _1.pid == life.launched && _1.exited? }.map(&:last_seen).find { _1 >= life.last_seen }
      end

      # Each newer process that stayed replaces one worker, starting with the one that has been silent longest.
      def replaced?(same_run, life)
        successors = same_run.count { _1.started >= life.last_seen && stayed?(_1) }
        silent = same_run.select { !_1.exited? && on_time?(_1) }.sort_by { [_1.last_seen, _1.pid] }
        silent.first(successors).include?(life)
      end

      # A helper that came and went replaces nobody.
      def stayed?(life) = !life.exited? || @last_seen - life.last_seen <= life.last_seen - life.started
      def on_time?(life) = life.interval&.then { |interval| @last_seen - life.last_seen <= interval * 1.1 } || false
      def run_again?(others, titles, life) = others.any? { _1.started >= life.last_seen && titles.include?(_1.title) }
    end
  end
end
