# frozen_string_literal: true

require "test_helper"

# Real leaks, found the way the README says.
class KnownLeaksTest < MwrapTest
  REDCARPET = <<~RUBY
    require "redcarpet"
    100_000.times do
      markdown = Redcarpet::Markdown.new(Redcarpet::Render::HTML)
      markdown.render("hi")
    end
  RUBY

  def test_the_example_holds_51_200_000_bytes_with_and_without_a_jit
    jit_flags.each do |flags|
      sizes = observe(<<~RUBY, flags: flags)
        load #{"#{ROOT}/examples/leak.rb".dump}
        report Mwrap[#{"#{ROOT}/examples/leak.rb:6".dump}].each.map { |size, _| size }
      RUBY

      assert_equal 51_200_000, sizes.grep(1024).sum, flags.inspect
    end
  end

  def test_the_summary_puts_the_example_first
    location, (bytes, blocks) = summary_rows(mwrap(RUBY, "#{ROOT}/examples/leak.rb").err).first

    assert_equal "#{ROOT}/examples/leak.rb:6", location
    assert_includes 51_200_000..51_210_000, bytes
    assert_includes 50_000..50_050, blocks
  end

  def test_a_line_that_mixes_large_and_small_blocks_is_exact
    live_bytes, sizes = observe(<<~RUBY)
      def take(size) = Fiddle.malloc(size) # take
      small, large = [17, 1 << 20].map { |size| Array.new(1000) { take(size) } }
      (large.drop(3) + small.drop(700)).each { |address| Fiddle.free(address) }
      report at(:take).live_bytes, at(:take).each.map { |size, _| size }
    RUBY

    assert_equal [700, 3], [sizes.count(17), sizes.count(1 << 20)]
    assert_equal sizes.sum, live_bytes
  end

  def test_redcarpet_3_3_2_leaks_in_markdown_new
    location, (bytes, blocks) = top_line(REDCARPET, with_gem("redcarpet", "3.3.2"))

    assert_equal "app.rb:3", location
    assert_operator bytes, :>, 20_000_000
    assert_includes 100_000..100_100, blocks
  end

  def test_redcarpet_3_5_is_clean
    _, (bytes,) = top_line(REDCARPET, with_gem("redcarpet", "3.5.1"))

    assert_operator bytes, :<, 1_000_000
  end

  def test_methods_defined_by_module_eval_are_charged_to_its_line
    location, = top_line(<<~'RUBY', {})
      module Views; end
      10_000.times do |n|
        Views.module_eval("def view_#{n}(name) = \"Hello, \#{name}\"")
      end
    RUBY

    assert_equal "app.rb:3", location
  end

  private

  def top_line(source, env)
    write("app.rb", source)
    summary_rows(succeed(*LAUNCHER, RUBY, "app.rb", env: env).err).first
  end
end
