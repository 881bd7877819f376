# frozen_string_literal: true

require "lib/report_helper"
require "mwrap/views/formats/html"
require "zlib"

class FormatsTest < ReportTest
  HOSTILE = "=cmd|\e[2J\u009B;\"a,b\"\n<script>\xFF"

  def test_text_fits_and_puts_the_program_first
    write("app.rb", "\n\n\tKEPT << parse(xml)\n")
    save(folder: folder, time: now, title: "ruby #{"x" * 200}") do |builder|
      typical(builder)
      builder.site(builder.line("/#{"深" * 90}/end.rb", 1), 1)
    end
    text = report("a.mwrap", env: { "COLUMNS" => "80" }).out

    assert_operator text.lines(chomp: true).map { |line| line.size + line.count("深") }.max, :<=, 80
    assert_match(%r{^ *9\.5 kB +6  nokogiri-1\.18\.10-x86_64-linux-gnu/lib/nokogiri\.rb:50$}, text)
    assert_match(%r{ruby/set\.rb:9\n.*app\.rb:3\n +KEPT << parse\(xml\)\n.*end\.rb:1\n.*\(Ruby itself}, text)
    assert_includes text, "--by app"
  end

  def test_text_shows_no_source_that_changed_since
    write("app.rb", "\n\nedited\n")
    save(folder: folder) { |builder| typical(builder) }

    refute_includes report("a.mwrap").out, "edited"
  end

  def test_text_hints_at_what_was_not_recorded
    save(stack: 1) { |builder| builder.site(builder.line(GEM, 1), 1) }

    { "line" => /in a gem.*--stack all/, "stack" => /--stack all/, "native" => /--native 32/,
      "tag" => /Mwrap\.tag/ }.each { |by, hint| assert_match hint, report("a.mwrap", "--by", by).out }
  end

  def test_text_keeps_the_applications_frames_of_a_deep_stack
    taken = snapshot do |builder|
      frames = Array.new(100) { |line| builder.line(line == 40 ? "app.rb" : GEM, line) }
      builder.site(frames.last, 1, ruby: frames)
    end

    assert_match(/rb:88\n +\(47 frames in nokogiri\)\n +app\.rb:40\n +\(40 frames in nokogiri\)$/,
                 taken.report(by: :stack).to_s)
  end

  def test_csv_and_folded
    save { |builder| typical(builder) }

    assert_equal ["location,live_bytes,live_blocks,total_bytes,allocations,frees,peak_bytes,temporary," \
                  "bytes_per_hour,trend,memory_bytes,object_bytes,objects,mapped_bytes,nonresident_bytes",
                  "\"#{ITSELF}\",60000,2,60000,2,0,0,0,,,60000,0,0,0,0",
                  "app.rb:3,9040,6,9900,106,100,100,100,,,9040,0,0,0,0"],
                 report(*%w[a.mwrap --format csv --by app]).out.lines(chomp: true).first(3)
    assert_equal "<main> (app.rb:20);Object#keep (app.rb:3) 100\n",
                 report(*%w[a.mwrap --format folded --sort allocations]).out.lines.first
  end

  def test_many_stacks_are_written_as_their_rows_have_them
    random = Random.new(1)
    save do |builder|
      frames = Array.new(5) { |line| builder.line("深#{"x" * line * 300}.rb", line) }
      1.upto(100) { |bytes| builder.site(frames.first, bytes, ruby: frames.sample(random.rand(1..5), random: random)) }
    end
    rows = Mwrap::Snapshot.load("#{folder}/a.mwrap").rows(by: :stack)

    assert_equal(rows.map { |row| [row.location, row.stack] },
                 rows_of(*%w[a.mwrap --by stack]).map { |row| row.values_at("location", "stack") })
    assert_equal(rows.map(&:location), report(*%w[a.mwrap --by stack --format csv]).out.scan(/^(深.*?),/).flatten)
    assert_equal(rows.map { |row| "#{row.stack.reverse.join(";")} #{row.memory_bytes}\n" }.join,
                 report(*%w[a.mwrap --format folded]).out)
  end

  def test_a_stack_that_needs_no_quotes_is_still_no_formula
    save { |builder| builder.line("=a.rb", 1).then { |frame| builder.site(frame, 5, ruby: [frame]) } }

    assert_match(/^'=a.rb:1,5,/, report(*%w[a.mwrap --by stack --format csv]).out)
  end

  def test_a_row_of_json_has_the_fields_of_to_h_in_their_order
    path = "#{ROOT}/test/fixtures/snapshots/version-1-objects.mwrap"

    assert_equal(Mwrap::Snapshot.load(path).rows.map { |row| row.to_h.transform_keys(&:name).to_a },
                 rows_of(path).map(&:to_a))
  end

  def test_names_stay_text
    save(title: HOSTILE) do |builder|
      frame = builder.line(HOSTILE, 1, HOSTILE)
      builder.site(frame, 5, ruby: [frame, frame], tag: HOSTILE)
    end
    %w[text json csv folded].product(%w[line stack tag]) do |format, by|
      refute_match(/[\p{Cc}&&[^\n]]/, report("a.mwrap", "--format", format, "--by", by).out)
    end

    assert_equal "=cmd|\e[2J\u009B;\"a,b\"\n<script>\\xFF:1", rows_of("a.mwrap").first["location"]
    assert_match(/\n"'=cmd[^"\n]*""a,b""[^"\n]*",5,/, report(*%w[a.mwrap --format csv]).out)
    assert_match(/\A[^;\n]+;[^;\n]+ 5\n\z/, report(*%w[a.mwrap --format folded]).out)
    refute_includes report(*%w[a.mwrap --format html]).out, "<script>\\"
  end

  def test_go_reads_pprof_with_the_same_totals
    save { |builder| typical(builder) }
    report(*%w[a.mwrap --format pprof -o a.pb.gz])
    rows = rows_of("a.mwrap")

    assert_includes Zlib.gunzip(File.binread("#{folder}/a.pb.gz")), "inuse_space"
    { inuse_space: "live_bytes", inuse_objects: "live_blocks", alloc_space: "total_bytes",
      alloc_objects: "allocations" }.each do |type, key|
      top = pprof("-sample_index=#{type}", *("-unit=count" if type.end_with?("objects")))

      assert_equal rows.sum { |row| row[key] }, top[/of (\d+)B? total/, 1].to_i
    end
    assert_match(/^ +40B .* 9040B .* Object#keep app\.rb:3$/, pprof("-lines"))
    assert_match(/^ +0 .* 11540B .* <main>$/, pprof)
  end

  def test_each_line_of_a_pprof_has_its_own_address_in_every_profile
    addresses = [%w[a.rb b.rb], %w[c.rb b.rb a.rb]].map do |files|
      save { |builder| files.each { |file| builder.site(builder.line(file, 1), 700) } }
      report(*%w[a.mwrap --format pprof -o a.pb.gz])
      succeed(*%w[go tool pprof -raw a.pb.gz]).out.scan(/^ +\d+: (0x\h+) M=1 (\S+)/).to_h
    end

    assert_equal [2, 3], addresses.map(&:size)
    assert_operator addresses.first, :<, addresses.last
  end

  def test_go_reads_a_diff
    save("old.mwrap") { |builder| builder.site(builder.line("a.rb", 1), 700) }
    save("new.mwrap")
    succeed(*LAUNCHER, *%w[diff old.mwrap new.mwrap --format pprof -o a.pb.gz])

    assert_match(/^ +-700B .* a\.rb:1$/, pprof)
  end

  def test_html_shortens_paths
    page = report(save { |builder| typical(builder) }, "--format=html").out

    assert_includes page, "Nokogiri.parse (nokogiri-1.18.10-x86_64-linux-gnu"
    refute_includes page, "bundle"
  end

  def test_html_is_cut_to_size_with_its_totals_right
    taken = snapshot do |builder|
      main = builder.line("a.rb", 0)
      (1..51_000).each do |line|
        builder.site(builder.line("a.rb", line), line, ruby: [main, builder.line("a.rb", line)])
      end
    end
    data = Mwrap::Formats::Html.new(taken.report).to_h
    nodes = data[:flame][:nodes]

    assert_equal [2000, 50_000, taken.live_bytes], [data[:rows].size, nodes.size, nodes.sum(&:last)]
    assert_equal [-1, 0], nodes.map(&:first).uniq
    assert_match(/2000 largest of 51000.*merged/, data[:notes].join)
  end

  private

  def now = ((Time.now.to_f + 1) * 1000).to_i
  def pprof(*flags) = succeed(*%w[go tool pprof -top -unit=byte -nodefraction=0], *flags, "a.pb.gz").out
end
