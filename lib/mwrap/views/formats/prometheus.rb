# frozen_string_literal: true

module Mwrap
  module Formats
    # Prometheus's text format, and what each of mwrap's metrics means.
    class Prometheus
      CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
      ESCAPES = { "\\" => "\\\\", '"' => '\\"', "\n" => "\\n" }.freeze
      HELP = {
        processes: "Processes that answered.",
        silent_processes: "Processes that listen but did not answer, and so are in no other metric.",
        memory_bytes: "Live malloc, Ruby's objects and resident mappings together, garbage included.",
        object_bytes: "Bytes of the slots of Ruby's objects.",
        objects: "Ruby's objects.",
        mapped_bytes: "Resident bytes of the anonymous mappings that the program made.",
        nonresident_bytes: "The part of live malloc that is not resident.",
        survivor_memory_bytes: "Mappings, and the blocks and objects that have outlived two collections.",
        live_bytes: "Bytes of malloc that are not yet freed, garbage included.",
        live_blocks: "Blocks that are not yet freed.",
        survivor_bytes: "Live bytes in blocks that have outlived two collections.",
        allocated_bytes_total: "Bytes asked of malloc.",
        allocations_total: "Blocks allocated.",
        frees_total: "Blocks freed.",
        rss_bytes: "Resident memory.",
        rss_part_bytes: "Where the resident memory is. Overhead, kept, heap_used and heap_empty are estimates.",
        site_memory_bytes: "Live malloc, objects and mappings of the largest sites.",
        site_object_bytes: "Bytes of the objects of the largest sites.",
        site_mapped_bytes: "Resident bytes of the mappings of the largest sites.",
        site_survivor_memory_bytes: "Memory of the largest sites, less what is younger than two collections.",
        site_live_bytes: "Live bytes of the largest sites.",
        site_survivor_bytes: "Live bytes of the largest sites, in blocks that have outlived two collections.",
        tag_runs_total: "Requests or jobs with this tag that have ended.",
        tag_peak_bytes: "The most that one of them has held at once. An estimate.",
        tag_recent_peak_bytes: "The same, of those that are running or ended in the last five to ten minutes.",
        gc_runs_total: "Garbage collections.",
        major_gc_runs_total: "Full garbage collections. Only these free what a cache has evicted.",
        sample_bytes: "Mean bytes between samples. Unless it is 0, figures for malloc are estimates.",
        object_sample_bytes: "Most bytes between samples of objects. 0 if there are none, and 1 if they are exact.",
        started_late: "1 if tracking began after the process did. Older blocks are then unknown.",
        dropped_blocks_total: "Blocks that the ledger had no memory for. Live figures are too low by these.",
        start_time_seconds: "When tracking began in the process, in seconds since 1970."
      }.freeze

      def initialize
        @samples = {}
      end

      # Labels must be valid UTF-8.
      def add(name, labels, value)
        pairs = labels.map { |label, text| %(#{label}="#{text.to_s.gsub(/[\\"\n]/, ESCAPES)}") }
        (@samples[name] ||= []) << "mwrap_#{name}#{"{#{pairs.join(",")}}" if pairs.any?} #{value}\n"
      end

      # The format requires all samples of one metric to be adjacent.
      def to_s
        @samples.map do |name, lines|
          type = name.end_with?("_total") ? "counter" : "gauge"
          "# HELP mwrap_#{name} #{HELP.fetch(name)}\n# TYPE mwrap_#{name} #{type}\n#{lines.join}"
        end.join
      end
    end
  end
end
