# frozen_string_literal: true

require "lib/report_helper"
require "mwrap/views/text/report"

# What the text report says of watches, and of the stacks of a web application.
class ReportTextTest < ReportTest
  LONG = "app/controllers/api/v2/accounts/billing/invoices_controller.rb"

  def test_an_origin_does_not_repeat_its_row
    text = text(watched(by: :app))

    assert_match(/invoices_controller.rb:5\n +grows most in process 2, under GET \S+\n.*jit.rb:1\n/, text)
    assert_equal 1, text.scan("invoices_controller.rb").size
  end

  def test_an_origins_long_path_has_its_own_line
    text = text(watched(by: :tag), 80)

    assert_match(%r{^ +grows most in process 2\n +at \.\.\./\S*invoices_controller.rb:5$}, text)
    assert_operator text.lines(chomp: true).map(&:size).max, :<=, 80
  end

  def test_a_watch_shows_what_was_really_gained
    report = watched

    assert_equal([9 * MB, 240_000], report.rows.map { _1.to_h[:gained_bytes] })
    assert_match(/gained +an hour +trend.*\n.* \+9.0 MB +\+2.7 GB +growing.*\+240.0 kB +\+72.0 MB +growing/m,
                 text(report))
    assert_includes text(report), "`gained` is what was seen in 12.0 s"
  end

  def test_ages_are_in_good_english
    taken = snapshot { typical(_1) }

    assert_includes taken.report(min_age: 1).to_s, "outlived a GC;"
    assert_includes taken.report(min_age: 3).to_s, "outlived 3 GCs;"
  end

  def test_one_look_at_a_running_process_points_to_a_watch
    asked = snapshot(occasion: "request") { _1.site(_1.line("app.rb", 1), { 9 => [MB, 1] }) }

    assert_match(/loaded at boot.*--watch/, asked.report.to_s)
    refute_includes text(watched), "--watch"
    refute_includes snapshot(occasion: "exit") { typical(_1) }.report.to_s, "--watch"
  end

  def test_gems_are_folded_beyond_the_applications_first_frame
    lines = stack_lines(%w[json oj app actionpack activesupport actionpack rack app rack app puma puma])

    assert_equal ["json-1.0/lib/x.rb:0", "oj-1.0/lib/x.rb:1", "app.rb:2",
                  "(4 frames in actionpack, activesupport, rack)", "app.rb:7", "rack-1.0/lib/x.rb:8", "app.rb:9",
                  "(2 frames in puma)"], lines
  end

  def test_every_frame_of_the_application_is_kept
    assert_equal(Array.new(30) { "app.rb:#{_1}" }, stack_lines(["app"] * 30))
  end

  def test_recursion_and_long_lists_of_gems_are_cut_short
    taken = snapshot { _1.site(_1.line("app.rb", 1), 1, ruby: [_1.line("app.rb", 1)] * 500) }

    assert_match(/app.rb:1\n +app.rb:1\n +\(498 more of the same\)/, taken.report(by: :stack).to_s)
    assert_match(/\A\(40 frames in gem1, gem2, .*\d, \.\.\.\)\z/, stack_lines(["app", *(1..40).map { "gem#{_1}" }])[1])
  end

  def test_a_long_frame_keeps_its_method_and_file_whole
    taken = snapshot do |builder|
      frame = builder.line("/b/gems/actionpack-8.0.1/lib/action_controller/metal/basic_implicit_render.rb", 8,
                           "ActionController::BasicImplicitRender#send_action")
      builder.site(frame, 1, ruby: [frame])
    end

    assert_includes text(taken.report(by: :stack), 90),
                    "  BasicImplicitRender#send_action (.../metal/basic_implicit_render.rb:8)\n"
  end

  private

  def text(report, width = 120) = Mwrap::Text::ReportView.new(report, width: width).to_s

  # Two workers, for twelve seconds. The second leaks twice as fast.
  def watched(by: :line)
    histories = [1, 2].map do |pid|
      *older, newest = Array.new(7) do |step|
        snapshot(pid: pid, occasion: "request", time: SnapshotBuilder::FACTS[:time] + (step * 2000)) do |builder|
          builder.site(builder.line(LONG, 5), MB + (step * pid * MB / 2), tag: "GET /invoices")
          builder.site(builder.line("jit.rb", 1), 5000 + (step * 20_000))
        end
      end
      Mwrap::Growth::History.new(newest, older, watched: true)
    end
    Mwrap::Report.new(histories, by: by, sort: :growth)
  end

  # The owners come innermost first.
  def stack_lines(owners)
    taken = snapshot do |builder|
      frames = owners.each_with_index.map do |owner, line|
        builder.line(owner == "app" ? "app.rb" : "/b/gems/#{owner}-1.0/lib/x.rb", line)
      end
      builder.site(frames.first, 1, ruby: frames.reverse)
    end
    text(taken.report(by: :stack)).split("\n\n")[1].lines.drop(1).map { _1.sub(/\A *1 B +1/, "").strip }
  end
end
