# frozen_string_literal: true

require_relative "../support"

module Bench
  # A ratio of CPU times, with its standard error as a share of it.
  Ratio = Struct.new(:value, :error) do
    # The standard error of a median is 1.25 times that of a mean.
    def self.median(ratios)
      mean = ratios.sum / ratios.size
      variance = ratios.sum { |ratio| (ratio - mean)**2 } / (ratios.size - 1)
      new(Bench.median(ratios), 1.25 * Math.sqrt(variance / ratios.size) / mean)
    end

    def self.geometric_mean(ratios)
      new(ratios.map(&:value).inject(:*)**(1.0 / ratios.size), Math.sqrt(ratios.sum { _1.error**2 }) / ratios.size)
    end

    def to_s = format("%.3f ±%.3f", value, value * error)
  end

  # Prints the results. Times are only ever compared within one round, where they met the same noise.
  class Tables
    # Takes the contenders' names, and each workload's rounds. A round has a Measurement for each name.
    def initialize(names, results)
      @names = names
      @results = results
    end

    def print_costs
      names = @names - ["bare"]
      seconds = @results.values.map { |rounds| format("%.2f", Bench.median(rounds.map { _1["bare"].seconds })) }
      columns = names.map { |name| ratios(name, "bare") }
      Bench.table(["Workload", "bare, s", *names], labels.zip(seconds, *columns))
    end

    def print_changes(modes, other)
      columns = modes.map { |mode| ratios(mode, "#{mode} at #{other}") }
      Bench.table(["This checkout against #{other}", *modes], labels.zip(*columns))
    end

    # What sampling objects adds, for each mode that also ran with blocks alone.
    def print_cost_of_objects
      modes = @names.select { |name| @names.include?("#{name}-blocks") }
      columns = modes.map { |mode| ratios(mode, "#{mode}-blocks") }
      Bench.table(["With objects against without", *modes], labels.zip(*columns)) if modes.any?
    end

    def print_memory
      names = @names - ["bare", "bare again"]
      rows = @results.map do |workload, rounds|
        added = names.map { |name| Bench.median(rounds.map { _1[name].peak_bytes - _1["bare"].peak_bytes }) }
        [workload, *added.map { |bytes| format("%.1f", bytes / 1e6) }]
      end
      Bench.table(["Peak RSS over bare, MB", *names], rows) unless names.empty?
    end

    # A ratio says little about mwrap if one side did much more GC than the other.
    def print_uneven_gc
      @results.each do |workload, rounds|
        runs = @names.to_h { |name| [name, Bench.median(rounds.map { _1[name].gc_runs }).round] }
        next if runs.values.max <= 1.1 * runs.values.min

        puts "The GC ran unevenly in #{workload}: #{runs.map { |name, count| "#{name} #{count}" }.join(", ")}"
      end
    end

    private

    def labels = [*@results.keys, "Geometric mean"]

    def ratios(name, reference)
      column = @results.values.map { |rounds| Ratio.median(rounds.map { _1[name].seconds / _1[reference].seconds }) }
      [*column, Ratio.geometric_mean(column)]
    end
  end
end
