# frozen_string_literal: true

require "lib/report_helper"

class SnapshotTest < ReportTest
  def test_it_tells_of_its_process
    taken = snapshot(sample: 512) { |builder| typical(builder) }

    assert_equal [100, "ruby app.rb", Time.at(1_700_000_000), 64 << 20, { count: 7 }, true],
                 [taken.pid, taken.title, taken.time, taken.rss, taken.gc, taken.sampled?]
    assert_equal [71_540, 10], [taken.live_bytes, taken.live_blocks]
    assert_predicate taken, :frozen?
  end

  def test_each_grouping
    taken = snapshot { |builder| typical(builder) }

    { line: { "#{GEM}:50" => 9500, "#{LIBRARY_FILE}:9" => 2000, "app.rb:3" => 40 },
      app: { "app.rb:3" => 9040, "app.rb:20" => 2000, "app.rb:7" => 500 },
      gem: { "nokogiri" => 9500, "(Ruby's library)" => 2000, "(application)" => 40 },
      file: { GEM => 9500, LIBRARY_FILE => 2000, "app.rb" => 40 },
      native: { "(no native stack)" => 11_540 } }.each do |by, expected|
      assert_equal [[ITSELF, 60_000], *expected], live(taken, by: by).to_a
    end
    assert_equal({ "(no tag)" => 62_500, "GET /" => 9040 }, live(taken, by: :tag))
    assert_equal ["Nokogiri.parse (#{GEM}:50)", "Object#keep (app.rb:3)", "<main> (app.rb:20)"],
                 taken.rows(by: :stack)[1].stack
  end

  def test_each_sort_and_minimum_age
    taken = snapshot { |builder| typical(builder) }
    tops = %i[total allocations peak temporary].map { |sort| taken.rows(sort: sort).first.location }

    assert_equal ["#{LIBRARY_FILE}:9", "app.rb:3", "#{LIBRARY_FILE}:9", "app.rb:3"], tops
    assert_equal([9500, 8000, 8000, 0], [0, 1, 5, 6].map { |age| live(taken, min_age: age)["#{GEM}:50"] })
    assert_raises(ArgumentError) { taken.rows(by: :colour) }
    assert_raises(ArgumentError) { taken.rows(min_age: -1) }
  end

  def test_which_line_is_the_applications
    { ["app.rb", GEM, "inline template", GEM] => "app.rb",
      ["/usr/local/bin/bundle", GEM, "bin/worker", GEM, "/srv/app/show.html.erb"] => "bin/worker",
      ["/opt/ruby-4.0/bin/puma", "/srv/app/bin/bundle", GEM] => GEM,
      ["/usr/local/bin/puma", GEM, "/srv/app/show.html.erb", GEM] => "/srv/app/show.html.erb",
      ["-e", "(eval at -e:1)", "<internal:kernel>", LIBRARY_FILE] => "-e",
      ["app.rb", GEM, "/srv/gems/own/lib/hook.rb", GEM] => "/srv/gems/own/lib/hook.rb",
      ["app.rb", "/srv/bundler/gems/rails-0123456789ab/lib/rails.rb"] => "app.rb",
      ["/srv/bundle/ruby/3.4.0/bin/puma", GEM] => GEM }.each do |paths, blamed|
      taken = snapshot do |builder|
        frames = paths.map { |path| builder.line(path, -1) }
        builder.site(frames.last, 1, ruby: frames)
      end

      assert_equal({ "#{blamed}:-1" => 1 }, live(taken, by: :app))
    end
  end

  def test_no_file_of_a_checkout_is_the_applications
    paths = ["/var/lib/mwrap/app.rb", *Globs.expand("#{ROOT}/lib/**/*.rb")]
    taken = snapshot do |builder|
      frames = paths.map { |path| builder.line(path, 1) }
      builder.site(frames.last, 1, ruby: frames)
    end

    assert_equal [{ "/var/lib/mwrap/app.rb:1" => 1 }, { "mwrap" => 1 }], [live(taken, by: :app), live(taken, by: :gem)]
  end

  def test_a_difference_has_what_changed
    before, after = [{ 1 => 10, 2 => 5000, 3 => 7 }, { 4 => 30, 3 => 7, 1 => 3010 }].map do |lines|
      snapshot { |builder| lines.each { |line, bytes| builder.site(builder.line("a.rb", line), bytes) } }
    end

    %i[line stack].each do |by|
      assert_equal [["a.rb:1", 3000], ["a.rb:4", 30], ["a.rb:2", -5000]], live(after - before, by: by).to_a
    end
    assert_equal(-1970, (after - before).live_bytes)
    assert_match(/\+3\.0 kB .* a\.rb:1\n.*\n *-5\.0 kB .* a\.rb:2\n/, (after - before).to_s)
    assert_includes (after - after).to_s, "Nothing changed."
  end

  def test_saving_replaces_the_file_whole_or_not_at_all
    bytes = SnapshotBuilder.new { |builder| typical(builder) }.bytes
    path = write("a.mwrap", "old")
    File.open(path) do |old|
      Mwrap::Snapshot.new(bytes).save(path)

      assert_equal ["old", bytes], [old.read, File.binread(path)]
    end
    write("taken/file", "")
    assert_raises(SystemCallError) { Mwrap::Snapshot.load(path).save("#{folder}/taken") }
    assert_equal %w[a.mwrap taken], Dir.children(folder).sort
  end

  def test_the_deepest_stack_is_read_in_a_fiber
    taken = snapshot do |builder|
      frames = Array.new(2048) { |line| builder.line("a.rb", line) }
      builder.site(frames.last, 1, ruby: frames)
    end

    assert_equal 2048, Fiber.new { taken.rows(by: :stack).first.stack.size }.resume
  end
end
