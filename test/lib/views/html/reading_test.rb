# frozen_string_literal: true

require "lib/report_helper"
require "support/browsing"
require "socket"

# What a reader of the HTML report sees: on a phone, with long paths, in a diff, and on a second visit.
class HtmlReadingTest < ReportTest
  include Browsing

  LONG = "/srv/engines/billing/#{"deeply/nested/" * 12}invoice.rb".freeze

  def test_sizes_are_whole_on_a_phone
    browse("report", *history) do |page|
      page.resize(*PHONE)
      assert_readable page, ".figure", ".whole", "#rows td:not(.code)", "#rows th", "#spikes td.main",
                      "#processes td.main", ".key .change"
      assert_equal %w[Location Live Trend], attributes(page, "#rows td", "data-label").first(3)
      page.click("th[data-key=location]")
      assert_equal "app.rb:7", page.texts("#rows td.code").last
    end
  end

  def test_long_paths_keep_both_ends
    browse("report", *history) do |page|
      [[1280, 900], PHONE].product(["#rows", "#spikes", "#growers", "#figures"]).each do |size, part|
        page.resize(*size)
        assert_match %r{\A/srv/eng.*…/invoice\.rb:42\z}, seen(page, "#{part} .path").first, [size, part]
        assert_equal "#{LONG}:42", attributes(page, "#{part} .path", "title").first
      end
      assert_includes seen(page, "#rows .path"), "app.rb:3"
      assert_equal "/srv/engines/b…/invoice.rb:42", page.evaluate("Path.cut(#{"#{LONG}:42".to_json}, 29)")
    end
  end

  def test_a_long_file_name_keeps_its_line_and_a_stack_keeps_each_frame
    save do |builder|
      frames = [builder.line(LONG, 1, "outer"), builder.line("app/#{"long_" * 30}name.rb", 77, "inner")]
      builder.site(frames.last, MB, ruby: frames)
    end
    browse("report", "a.mwrap", "--by", "stack") do |page|
      page.resize(*PHONE)
      assert_match %r{\Ainner \(a.*….*_name\.rb:77\)\n <- outer.*…/invoice\.rb:1\)\z}, seen(page, "#rows td.code").first
    end
  end

  def test_a_cut_path_is_copied_whole
    browse("report", *history) do |page|
      assert_equal "#{LONG}:42", page.evaluate(<<~JS.chomp).strip
        (path => {
          const event = new ClipboardEvent("copy", { bubbles: true, clipboardData: new DataTransfer() });
          getSelection().selectAllChildren(path);
          path.dispatchEvent(event);
          return event.clipboardData.getData("text/plain");
        })(document.querySelector("#rows .path"))
      JS
    end
  end

  def test_a_diff_lists_what_shrank_even_below_the_tables_rows
    save("old.mwrap") { |builder| [2000, 9000].each { |size| builder.site(builder.line("<b>.rb", size), size) } }
    save("new.mwrap") { |builder| (1..2100).each { |line| builder.site(builder.line("new.rb", line), line * MB) } }
    browse("diff", "old.mwrap", "new.mwrap") do |page|
      assert_equal ["Grew most", "Shrank most"], page.texts("#changes h2")
      assert_equal ["<b>.rb:9000", "-9.0 kB", "<b>.rb:2000", "-2.0 kB"], page.texts("#shrank li > *")
      assert_equal 2100.downto(2091).map { |line| "new.rb:#{line}" }, page.texts("#grew .name")
      page.resize(*PHONE)
      assert_readable page, "#changes li"
    end
  end

  def test_a_diff_in_which_nothing_shrank_says_so
    browse("diff", save("old.mwrap"), save { |builder| typical(builder) }) do |page|
      assert_equal "Nothing shrank.", page.text("#shrank p")
    end
  end

  def test_a_minimum_age_is_noted
    browse("report", save { |builder| typical(builder) }, "--min-age", "3") do |page|
      assert_match(/minimum age is 3: .* outlived 3 GCs/, page.text("#notes"))
      assert_equal ["8.0 kB"] * 2, [page.text(".figure"), page.text("#processes td.main")]
    end
    browse("report", "a.mwrap") do |page|
      assert_empty page.texts("#notes li")
      refute page.visible?("#changes")
    end
  end

  # Chromium may lose what a file: page stored just before a reload, so this page is served.
  def test_the_theme_is_remembered
    served(report(save, "--format=html").out) do |address|
      browse_at(address) do |page|
        page.prefer("light")
        assert_equal %w[dark light], Array.new(2) { page.click("#theme") || page.visit(address) || theme(page) }
        page.prefer("dark")
        assert_equal ["light", "Dark theme"], [theme(page), page.text("#theme")]
      end
    end
  end

  def test_the_theme_works_with_no_storage
    html = report(save { |builder| typical(builder) }, "--format=html").out
    served(html, "Content-Security-Policy: sandbox allow-scripts") do |address|
      browse_at(address) do |page|
        assert_equal "SecurityError", page.evaluate("(() => { try { localStorage } catch (e) { return e.name } })()")
        page.prefer("light")
        page.click("#theme")
        assert_equal "dark", theme(page)
        refute_empty page.texts("#rows td")
      end
    end
  end

  private

  def browse(*arguments, &)
    succeed(*LAUNCHER, *arguments, "--format=html", "-o", "page.html")
    browse_at("#{folder}/page.html", &)
  end

  # Snapshots with every kind of memory, a spike, and a leak on a long path.
  def history
    Array.new(6) do |hour|
      save("#{hour}.mwrap", time: SnapshotBuilder::FACTS[:time] + (hour * HOUR), objects: 1 << 20) do |builder|
        mixed(builder)
        builder.site(builder.line(LONG, 42), { 5 => [(hour + 1) * 111 * MB, 1_234_567] })
        builder.run("GET /invoices", builder.line(LONG, 42), 370 * MB)
      end
    end
  end

  def served(html, *more)
    headers = ["HTTP/1.1 200 OK", *more, "Content-Type: text/html", "Content-Length: #{html.bytesize}",
               "Connection: close"]
    server = TCPServer.new("127.0.0.1", 0)
    thread = Thread.new do
      loop do
        client = server.accept
        client.write(headers.join("\r\n"), "\r\n\r\n", html) if client.gets("\r\n\r\n")
        client.close
      end
    end
    yield "http://127.0.0.1:#{server.addr[1]}/"
  ensure
    thread&.kill&.join
    server&.close
  end
end
