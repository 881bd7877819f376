# frozen_string_literal: true

require "json"
require "open3"
require "rbconfig"
require_relative "../snapshot/features"
require_relative "launcher"

module Mwrap
  # For `mwrap doctor`: runs self_test_script.rb in a Ruby under mwrap, and judges what it reports.
  class SelfTest
    # One line of the outcome. `result` is :ok, :note or :problem.
    Item = Struct.new(:result, :name, :detail)

    SCRIPT = File.join(File.dirname(__FILE__), "self_test_script.rb").freeze

    # The library is required by its bare name, because the preload must have put it on the load path.
    ARGUMENTS = ["-e", "require ARGV.shift; load ARGV.shift", "mwrap", SCRIPT].freeze

    PORTABLE_LIMITS = "It is slower, under a JIT it may give line 0 or misplace an eval, and `--by require` is off."
    FEATURES = { pages: "heap pages", objects: "objects", scan: "leak scan", heap: "heap dumps" }.freeze

    def initialize(ruby)
      @ruby = ruby || (Executable.find("ruby") ? "ruby" : RbConfig.ruby)
    end

    def items
      @items ||= [*script_items, *preload_items, *variable_items]
    end

    def works?
      items.none? { |item| item.result == :problem }
    end

    private

    def script_items
      output, errors, status = Open3.capture3(script_environment, [@ruby, @ruby], *ARGUMENTS, binmode: true)
      return judge(JSON.parse(output.lines.last.to_s)) if status.success?

      reason = Executable.find(@ruby)&.obstacle || errors[/^mwrap: (.*)/, 1]
      [Item.new(:problem, "ruby", reason || "#{@ruby} failed under mwrap (#{status}): #{errors.lines.first&.chomp}")]
    rescue SystemCallError, JSON::ParserError => e
      [Item.new(:problem, "ruby", "could not run the check with #{@ruby}: #{e.message}")]
    end

    # Replaces the user's dump settings with a dump to /dev/null, which makes mwrap.so print any problem.
    def script_environment
      locate = ENV.fetch("MWRAP", "").b.split(",").grep(/\A\s*locate:\s*portable\s*\z/)
      Launcher.new.environment.merge("MWRAP" => [*locate, "dump_path:#{File::NULL}"].join(","), "MWRAP_LAUNCH" => "")
    end

    def judge(seen)
      ruby = Item.new(:ok, "ruby", seen["ruby"])
      return [ruby, Item.new(:problem, "tracking", seen["problem"])] if seen["problem"]

      [ruby, Item.new(:ok, "allocator", seen["allocator"]), lines_item(seen), released_item(seen), pages_item(seen),
       *feature_items(seen)].compact
    end

    def lines_item(seen)
      if !seen["line_found"]
        Item.new(:problem, "lines", "a known allocation missed its line. Try MWRAP=locate:portable.")
      elsif !seen.dig("off", "frames")
        Item.new(:ok, "lines", "a known allocation was charged to its line, by the fast path")
      else
        Item.new(:note, "lines", "the portable path is in use: #{seen.dig("off", "frames")}. #{PORTABLE_LIMITS}")
      end
    end

    def released_item(seen)
      return Item.new(:ok, "without GVL", "C calls that release the GVL keep their line") if seen["released_found"]

      Item.new(:note, "without GVL", "core methods that release the GVL may be charged to a C address. " \
                                     "Use a Ruby built with --enable-shared.")
    end

    def pages_item(seen)
      return unless seen["pages"]

      counts = "#{seen["pages_seen"]} of Ruby's #{seen["pages"]} were seen"
      return Item.new(:ok, "heap pages", counts) if seen["pages_seen"] == seen["pages"]

      Item.new(:note, "heap pages", "#{counts}, so do not rely on Mwrap::HeapPageBody here")
    end

    def feature_items(seen)
      FEATURES.filter_map do |feature, name|
        reason = seen.dig("off", feature.name)
        Item.new(:note, name, "off, because #{reason}: #{Features::LOSSES.fetch(feature)}") if reason
      end
    end

    def preload_items
      ahead = Launcher.preloads.slice_before { |path| File.basename(path) == "mwrap.so" }.to_a
      return [] if ahead.size < 2 || Mwrap.tracking?

      [Item.new(:problem, "LD_PRELOAD", "#{ahead.fetch(0).join(", ")} is ahead of mwrap.so and takes every malloc. " \
                                        "Put mwrap.so first, or start the program with the mwrap command.")]
    end

    def variable_items
      Native.parse_options(ENV.fetch("MWRAP", ""))[:problems].map do |entry, problem|
        Item.new(:problem, "MWRAP", "\"#{entry}\" #{problem}")
      end
    end
  end
end
