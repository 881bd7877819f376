# frozen_string_literal: true

require "lib/report_helper"
require "mwrap/views/formats/html"

# A node or a line is its caller, its name, its bytes, and then those of its objects and of its mappings.
class FlameDataTest < ReportTest
  def test_each_kind_is_summed_apart_from_the_minimum_age
    assert_equal [[-1, 0, 4563, 560, 4000]], flame(kinds.report)[:nodes]
    assert_equal [[-1, 0, 4502, 500, 4000]], flame(kinds.report(min_age: 1))[:nodes]
  end

  def test_a_line_sums_the_kinds_of_all_its_frames
    taken = kinds do |builder|
      place = builder.line("a.rb", 1, "block")
      builder.objects(place, "Hash", { 1 => [10_000, 1, 0] })
      builder.mapping(place, 20_000, 20_000)
    end
    figures = flame(taken.report)[:lines].map { _1.drop(2) }

    assert_equal [[34_563, 10_560, 24_000]], figures
  end

  def test_a_diff_has_only_what_changed
    before = kinds { |builder| builder.site(builder.line("b.rb", 1), 9) }
    after = kinds { |builder| { "a.rb" => 7, "b.rb" => 9 }.each { |file, n| builder.site(builder.line(file, 1), n) } }

    assert_equal({ nodes: [[-1, 0, 7]], lines: [[-1, 0, 7]], names: ["a.rb:1"] }, flame((after - before).report))
  end

  def test_a_frame_is_shortened_as_its_label_would_be
    labels = Mwrap::Text::Labels.new([kinds])
    files = ["/srv/gems/a-1.0/lib/a.rb", "/srv (copy)/gems/a-1.0/lib/a.rb", "srv/gems/a-1.0/lib/a.rb", nil]

    files.product(["call", nil], ["a.so", nil]) do |file, name, object|
      frame = Mwrap::Frame.new(name, file: file, line: 3, object: object)

      assert_equal labels.shorten_all(frame.label), labels.short_label(frame)
    end
  end

  private

  def flame(report) = Mwrap::Formats::Html.new(report).to_h[:flame]

  def kinds
    snapshot do |builder|
      place = builder.line("a.rb", 1)
      builder.site(place, { 0 => [1, 1], 1 => [2, 1] })
      builder.objects(place, "String", { 0 => [60, 1, 0], 1 => [200, 1, 0] })
      builder.objects(place, "Array", { 1 => [300, 1, 0] })
      builder.mapping(place, 8000, 4000)
      yield builder if block_given?
    end
  end
end
