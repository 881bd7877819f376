# frozen_string_literal: true

require "test_helper"
require "support/manual"
require "support/manual_plan"

# Nothing in the manual escapes the tests, and what it refers to exists.
class ManualTextTest < MwrapTest
  include ManualPlan

  RUN = [*COMMANDS.values.flat_map(&:keys), *SERVERS.values, INSTALL].uniq.freeze
  # Flags of Ruby's build, of the benchmark and of other programs.
  FOREIGN_FLAGS = %w[--enable-shared --modes --workloads --rounds --core --no-yjit --against].freeze

  def test_each_command_is_run_or_has_a_reason_not_to_be
    others = Manual.commands - RUN

    assert_empty others.grep_v(Regexp.union(NOT_RUN.keys)), "Add these to test/support/manual_plan.rb"
    assert_empty RUN - Manual.commands, "These are no longer in the manual"
    assert_empty(NOT_RUN.keys.reject { |pattern| others.any?(pattern) })
  end

  def test_each_ruby_example_is_run
    run = [*EXAMPLES.values.flat_map(&:keys), *PARTS.values].map { |text| Manual.example(text) }

    assert_empty Manual.blocks("ruby") - run, "Add these to test/support/manual_plan.rb"
  end

  # The tests of the web pages and of spikes give the yaml and promql to Prometheus.
  def test_no_block_hides_in_another_language
    assert_empty Manual.languages - %w[sh console ruby yaml promql]
  end

  def test_each_subcommand_and_flag_exists
    subcommands = mwrap("--help").out[/^Subcommands:.*?\n\n/m].scan(/^  (\w+)/).flatten.map { "mwrap #{_1}" }
    help = ["mwrap", "mwrap heap dump", *subcommands, *Manual.names].uniq.map do |name|
      succeed(*LAUNCHER, *name.split.drop(1), "--help").out.tap { assert_match(/\AUsage: #{name} /, _1) }
    end
    flags = Manual.spans.grep(/\A--/).flat_map { _1.scan(/--[a-z-]+/) }

    assert_empty flags - help.join.scan(/--[a-z-]+/) - FOREIGN_FLAGS
  end

  def test_each_rake_task_exists
    tasks = succeed(RUBY, "-S", "bundle", "exec", "rake", "--prereqs", chdir: ROOT, env: ENV.to_h).out
    named = Manual.commands.grep(/\Abundle exec rake /).flat_map { _1.split.drop(3) }

    assert_empty named - tasks.scan(/^rake (\S+)/).flatten
  end

  def test_each_link_leads_to_a_file_and_a_heading
    broken = Manual::PAGES.keys.flat_map do |page|
      links(page).reject { |link| exists?(link, page) }.map { |link| "#{File.basename(page)}: #{link}" }
    end

    assert_empty broken
  end

  def test_the_readme_links_to_each_page
    readme = "#{ROOT}/README.md"

    assert_empty Manual::PAGES.keys - [readme, *links(readme).map { File.join(ROOT, _1) }]
  end

  def test_each_page_that_the_code_names_exists
    files = Globs.expand("#{ROOT}/{bench,ext,lib,test}/**/*.rb", "#{ROOT}/ext/**/*.{c,h}", "#{ROOT}/bin/*")
    named = files.flat_map { File.read(_1, encoding: "UTF-8").scrub.scan(%r{\bdocs/[\w-]+\.md(?:#[\w-]+)?}) }.uniq

    refute_empty named
    assert_empty(named.reject { |link| exists?(link, "#{ROOT}/README.md") })
  end

  private

  def links(page) = Manual.prose(page).scan(/\]\((?!http)([^)]+)\)/).flatten

  def exists?(link, page)
    path, anchor = link.split("#")
    target = path.empty? ? page : File.expand_path(path, File.dirname(page))
    File.exist?(target) && (anchor.nil? || anchors(target).include?(anchor))
  end

  def anchors(page) = Manual.prose(page).scan(/^#+ (.*)/).flatten.map { _1.downcase.delete("^a-z0-9 _-").tr(" ", "-") }
end
