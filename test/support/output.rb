# frozen_string_literal: true

# Reads mwrap's text output, strictly.
module Output
  private

  # { location => [total, allocations] }
  def dump_rows(text)
    text.lines.to_h do |line|
      total, allocations, location = line.match(/\A *(\d+) +(\d+) (.+)\n\z/)&.captures
      assert_equal line, format("%16d %12d %s\n", total.to_i, allocations.to_i, location)
      [location, [Integer(total), Integer(allocations)]]
    end
  end

  # { location => [bytes of all kinds, live blocks] }, in the summary's order
  def summary_rows(text)
    assert_match(/^mwrap: [\d,]+ bytes in [\d,]+ blocks were live at exit/, text)
    text.scan(/^ +~?([\d,]+) +([\d,]+)  (.+)$/).to_h do |*figures, location|
      [location, figures.map { |figure| Integer(figure.delete(",")) }]
    end
  end

  # Sums the rows of a C program by the function that called the allocator.
  def by_function(rows)
    rows.group_by { |location, _| location[/\((\w+)\+0x\h+\) \[0x\h+\]\z/, 1] }
        .transform_values { |group| group.map(&:last).transpose.map(&:sum) }
  end

  def assert_one_line(pattern, text)
    assert_match(/\Amwrap: [^\n]*\n\z/, text)
    assert_match pattern, text
  end
end
