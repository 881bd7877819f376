# frozen_string_literal: true

module Mwrap
  # Formats counts, sizes and durations for display.
  module Units
    SIZES = %w[kB MB GB TB].freeze
    TIMES = { "d" => 86_400, "h" => 3600, "min" => 60 }.freeze

    def self.count(number, signed: false)
      "#{sign(number, signed)}#{number.abs.to_s.gsub(/\B(?=(?:\d{3})+\z)/, ",")}"
    end

    def self.plural(number, noun) = "#{count(number)} #{noun}#{"s" unless number == 1}"
    def self.processes(pids) = "process#{"es" unless pids.one?} #{pids.join(", ")}"

    def self.bytes(number, signed: false)
      return "#{count(number, signed: signed)} B" if number.abs < 1000

      power = [(number.abs.to_s.size - 1) / 3, SIZES.size].min
      format("%s%.1f %s", sign(number, signed), number.abs.fdiv(1000**power), SIZES[power - 1])
    end

    def self.time(seconds)
      unit, length = TIMES.find { |_, size| seconds >= 2 * size } || ["s", 1]
      "#{[seconds.to_i, 0].max / length} #{unit}"
    end

    def self.sign(number, signed)
      return "-" if number.negative?

      signed && number.positive? ? "+" : ""
    end
    private_class_method :sign
  end
end
