# frozen_string_literal: true

module Mwrap
  # Lays out a table: right-aligned figures, and then a description that may take several lines.
  class Columns
    LEAST_ROOM = 16

    # Each row is an Array of Strings, one for each heading.
    def initialize(headings, rows, width)
      columns = [headings, *rows].transpose.map do |cells|
        widest = cells.map(&:size).max.to_i
        cells.map { |cell| cell.rjust(widest) }
      end
      @figures = columns.transpose.map { |cells| "#{cells.join("  ")}  " }
      @indent = " " * @figures.fetch(0).size
      @room = [width - @indent.size, LEAST_ROOM].max
    end

    # The block gets a row's index and the room that is left, and returns its description's lines.
    def lines(heading)
      body = @figures.drop(1).each_with_index.flat_map do |figures, index|
        first, *rest = yield(index, @room)
        ["#{figures}#{first}".rstrip, *rest.map { |line| "#{@indent}#{line}" }]
      end
      ["#{@figures[0]}#{heading}".rstrip, *body]
    end
  end
end
