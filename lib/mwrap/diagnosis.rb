# frozen_string_literal: true

require "json"
require "open3"
require "rbconfig"
require_relative "launcher"

module Mwrap
  # Runs the probe in a Ruby under mwrap, and judges what it saw.
  class Diagnosis
    # The result is :ok, :note or :problem.
    class Check
      attr_reader :result, :name, :detail

      def initialize(result, name, detail)
        @result = result
        @name = name
        @detail = detail
      end

      def to_h = { name: name, result: result, detail: detail }
    end

    PROBE = File.join(File.dirname(__FILE__), "probe.rb").freeze
    PORTABLE_LIMITS = "It is slower, and under a JIT it may give line 0 or misplace an eval."

    def initialize(ruby)
      @ruby = ruby || (Executable.find("ruby") ? "ruby" : RbConfig.ruby)
    end

    def checks
      @checks ||= [*probe_checks, *preload_checks, *variable_checks]
    end

    def works?
      checks.none? { |check| check.result == :problem }
    end

    private

    def probe_checks
      output, errors, status = Open3.capture3(probe_environment, [@ruby, @ruby], PROBE, binmode: true)
      return judge(JSON.parse(output.lines.last.to_s)) if status.success?

      reason = Executable.find(@ruby)&.obstacle || errors[/^mwrap: (.*)/, 1]
      [Check.new(:problem, "ruby", reason || "#{@ruby} failed under mwrap (#{status}): #{errors.lines.first&.chomp}")]
    rescue SystemCallError, JSON::ParserError => e
      [Check.new(:problem, "ruby", "could not run the check with #{@ruby}: #{e.message}")]
    end

    # The probe writes none of the user's dumps. Asking for one has mwrap.so say what is wrong.
    def probe_environment
      locate = ENV.fetch("MWRAP", "").b.split(",").grep(/\A\s*locate:\s*portable\s*\z/)
      Launcher.new.environment.merge("MWRAP" => [*locate, "dump_path:#{File::NULL}"].join(","), "MWRAP_LAUNCH" => "")
    end

    def judge(seen)
      ruby = Check.new(:ok, "ruby", seen["ruby"])
      return [ruby, Check.new(:problem, "tracking", seen["problem"])] if seen["problem"]

      [ruby, Check.new(:ok, "allocator", seen["allocator"]), lines_check(seen), released_check(seen), pages_check(seen)]
    end

    def lines_check(seen)
      if !seen["line_found"]
        Check.new(:problem, "lines", "a known allocation missed its line. Try MWRAP=locate:portable.")
      elsif seen["lines"] == "fast"
        Check.new(:ok, "lines", "a known allocation was charged to its line, by the fast path")
      else
        Check.new(:note, "lines", "the portable path is in use: #{seen["portable_reason"]}. #{PORTABLE_LIMITS}")
      end
    end

    def released_check(seen)
      return Check.new(:ok, "without GVL", "C calls that release the GVL keep their line") if seen["released_found"]

      Check.new(:note, "without GVL", "core methods that release the GVL may be charged to a C address. " \
                                      "Use a Ruby built with --enable-shared.")
    end

    def pages_check(seen)
      counts = "#{seen["pages_seen"]} of Ruby's #{seen["pages"]} were seen"
      return Check.new(:ok, "heap pages", counts) if seen["pages_seen"] == seen["pages"]

      Check.new(:note, "heap pages", "#{counts}, so do not rely on Mwrap::HeapPageBody here")
    end

    def preload_checks
      ahead = Launcher.preloads.slice_before { |path| File.basename(path) == "mwrap.so" }.to_a
      return [] if ahead.size < 2 || Mwrap.tracking?

      [Check.new(:problem, "LD_PRELOAD", "#{ahead.fetch(0).join(", ")} is ahead of mwrap.so and takes every malloc. " \
                                         "Put mwrap.so first, or start the program with the mwrap command.")]
    end

    def variable_checks
      Native.parse_options(ENV.fetch("MWRAP", ""))[:problems].map do |entry, problem|
        Check.new(:problem, "MWRAP", "\"#{entry}\" #{problem}")
      end
    end
  end
end
