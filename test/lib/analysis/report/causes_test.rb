# frozen_string_literal: true

require "lib/report_helper"

# Leaks through real gems, where the innermost line is not the cause.
class CausesTest < ReportTest
  def test_the_method_that_keeps_its_documents_is_blamed
    record(<<~RUBY, "--stack", "all", env: with_nokogiri)
      require "nokogiri"
      def innocent(xml) = Nokogiri::XML(xml).root.name
      def guilty(xml) = (@kept ||= []) << Nokogiri::XML(xml)
      xml = "<a>\#{"<b c='d'>text</b>" * 500}</a>"
      100.times { [innocent(xml), guilty(xml)] }
    RUBY
    by_app = column(top_rows("app"), "live_bytes")

    assert_match(/nokogiri/, top_rows("line").first["location"])
    assert_equal "app.rb:3", by_app.keys.first
    assert_operator by_app["app.rb:3"], :>, [10 * MB, 20 * by_app["app.rb:2"]].max
    assert_equal "nokogiri", top_rows("gem").first["location"]
  end

  def test_a_template_compiled_on_each_call_is_blamed_on_the_application
    record(<<~RUBY, "--stack", "all", env: with_action_view)
      %w[logger uri].each { |library| require library }
      require "action_view"
      VIEW = ActionView::Base.with_empty_template_cache.empty
      SOURCE = ["<%= name.upcase.strip %>" * 20, "greeting.html.erb", ActionView::Template::Handlers::ERB.new]
      def greet(name) = ActionView::Template.new(*SOURCE, locals: [:name], format: :html).render(VIEW, { name: name })
      greet("warm")
      GC.start
      Mwrap.snapshot.save("before.mwrap")
      300.times { greet("Ada") }
    RUBY
    rows = JSON.parse(succeed(*LAUNCHER, *%w[diff before.mwrap out --by app --format json]).out)["rows"]

    assert_equal "app.rb:5", rows.first["location"]
    assert_operator rows.first["live_bytes"], :>, [MB, 10 * rows[1]["live_bytes"]].max
    assert_empty rows.map { |row| row["location"] }.grep(/greeting/)
  end

  def test_unclosed_messages_show_libzmqs_thread_and_stack
    record(<<~RUBY, "--stack", "all", "--native", "32", env: with_gem("ffi-rzmq", "2.0.7"))
      require "ffi-rzmq"
      CONTEXT = ZMQ::Context.new
      pull, push = [ZMQ::PULL, ZMQ::PUSH].map { |type| CONTEXT.socket(type) }
      pull.bind("tcp://127.0.0.1:*")
      pull.getsockopt(ZMQ::LAST_ENDPOINT, endpoint = [])
      push.connect(endpoint.first.delete("\\0"))
      100.times { [push.send_string("x" * 100_000), pull.recvmsg(ZMQ::Message.new)] }
      [pull, push].each(&:close)
    RUBY
    leak = top_rows("stack").first

    assert_operator leak["live_bytes"], :>=, 10 * MB
    assert_match(%r{\A\(thread ZMQbg/IO}, leak["stack"].last)
    assert_operator leak["stack"].grep(/libzmq/).size, :>=, 4
  end

  def test_looking_at_a_snapshot_does_not_show_in_the_next
    text, grown, loaded, places = observe(<<~RUBY, env: { "MWRAP" => "objects:all" })
      before = Mwrap.snapshot
      kept = Array.new(10) { "x" * 100_000 }
      difference = Mwrap.snapshot - before
      text = difference.to_s
      before.save("a.mwrap").rows(by: :stack)
      loaded = Mwrap::Snapshot.load("a.mwrap")
      seen = [loaded.live_bytes, loaded.gc, loaded.to_s]
      places = (Mwrap.snapshot - before).rows.select { |row| row.live_bytes > 4096 }.map(&:location)
      report text, difference.rows.first.live_bytes, seen.first == before.live_bytes, places
    RUBY

    assert_match(/^ *\+1\.0 MB .* app\.rb:2\n +kept = /, text)
    assert_in_delta MB, grown, 2000
    assert loaded
    assert_empty places.grep(%r{lib/mwrap})
  end

  def test_a_snapshot_of_version_one_opens_whole
    taken = Mwrap::Snapshot.load("#{ROOT}/test/fixtures/snapshots/version-1.mwrap")

    assert_equal ["ruby --disable=gems -rmwrap app.rb", false], [taken.title, taken.sampled?]
    assert_equal ["String#*", "Object#fill (app.rb:1)"], taken.rows(by: :stack).first.stack.grep_v(/libruby/).first(2)
    assert_in_delta 5 * MB, live(taken, by: :tag).fetch("job"), 2000
    Mwrap::Grouping::NAMES.each { |by| assert_equal taken.live_bytes, live(taken, by: by).values.sum }
  end

  def test_a_snapshot_of_version_one_with_objects_and_mappings_opens_whole
    taken = Mwrap::Snapshot.load("#{ROOT}/test/fixtures/snapshots/version-1-objects.mwrap")
    job = taken.rows(by: :tag).find { _1.location == "job" }
    orders = taken.rows(by: :class).find { _1.location == "Order" }

    assert_equal [1000, 40_000], orders.to_h.values_at(:objects, :object_bytes)
    assert_equal 8192, job.mapped_bytes
    assert_in_delta 4 << 20, job.nonresident_bytes, 8192
  end

  private

  # A release that comes compiled for this Ruby and RubyGems. Any other takes minutes to build.
  def with_nokogiri
    return with_gem("nokogiri", "1.19.0") if ruby_at_least?("4.0")

    with_gem("nokogiri", Gem.rubygems_version < Gem::Version.new("3.3.22") ? "1.17.2" : "1.18.10")
  end

  # Beside that Nokogiri, which it would otherwise replace with the newest.
  def with_action_view
    with_nokogiri.tap do |env|
      succeed(RUBY, *%w[-S gem install --norc -N --conservative --minimal-deps actionview -v 7.2.2.2], env: env)
    end
  end

  def record(source, *flags, env:)
    write("app.rb", source)
    succeed(*LAUNCHER, *flags, "--out", "out", RUBY, "-rmwrap", "app.rb", env: env)
  end

  def top_rows(by)
    report("out", "--by", by, "--format", "json", "-o", "rows.json")
    JSON.parse(File.read("#{folder}/rows.json"))["rows"].reject { |row| row["location"] == ITSELF }
  end
end
