# frozen_string_literal: true

require "test_helper"

class LoadingTest < MwrapTest
  TRACKING = 'require "mwrap"; x = "x" * 999_999; print Mwrap.tracking?, Mwrap["-e:1"].live_bytes > 999_999'

  def test_without_the_preload_everything_is_empty
    answers = observe(<<~RUBY, flags: ["-I#{ROOT}/lib"], env: { "LD_PRELOAD" => nil, "MWRAP" => "dump_fd:2,bad" })
      "x" * 100_000
      report Mwrap.tracking?, Mwrap.total_bytes_allocated, Mwrap.total_bytes_freed, Mwrap.each.to_a, Mwrap["app.rb:1"],
             Mwrap.dump, Mwrap.reset, Mwrap.quiet { |depth| depth }, Mwrap::HeapPageBody.each.to_a,
             Mwrap::HeapPageBody.stat[:lifespan_max], error_from { Mwrap.stats }.name
    RUBY

    assert_equal [false, 0, 0, [], nil, nil, nil, 1, [], -1, "Mwrap::NotTrackingError"], answers
  end

  def test_the_preload_alone_is_enough_without_rubygems
    assert_equal "truetrue", succeed(RUBY, "--disable=gems", "-e", TRACKING, env: PRELOAD).out
  end

  def test_require_works_in_a_bundle_that_does_not_list_it_and_in_its_children
    write("Gemfile", "")
    child = "Bundler.with_unbundled_env { system(RbConfig.ruby, '-e', #{TRACKING.dump}) }"

    assert_equal "truetrue" * 2, mwrap(RUBY, "-S", "bundle", "exec", RUBY, "-e", "#{TRACKING}; #{child}").out
  end

  def test_another_copy_of_the_gem_answers_from_the_preloaded_ledger
    FileUtils.cp_r("#{ROOT}/lib", folder)

    assert_equal "truetrue", succeed(RUBY, "-Ilib", "-e", TRACKING, env: PRELOAD).out
  end

  def test_another_version_of_the_gem_is_refused
    FileUtils.cp_r("#{ROOT}/lib", folder)
    write("lib/mwrap/version.rb", "module Mwrap; VERSION = '99.0'; end")

    assert_match(/is preloaded, but mwrap 99.0 was required/,
                 run_program(RUBY, "-Ilib", "-e", TRACKING, env: PRELOAD).err)
  end

  def test_two_preloaded_copies_dump_once
    FileUtils.cp(LIBRARY, folder)
    env = { "LD_PRELOAD" => "#{LIBRARY}:#{folder}/mwrap.so", "MWRAP" => "dump_fd:1" }

    assert_equal 1, succeed(RUBY, "-e", "'x' * 999_999", env: env).out.scan(/ -e:1$/).size
  end

  def test_require_loads_almost_nothing
    script = 'before = $".dup; require "mwrap"; puts ($" - before).map { |path| File.basename(path) }.sort'

    assert_equal %w[heap.rb mwrap.rb mwrap.so platform.rb version.rb],
                 succeed(RUBY, "-e", script, env: PRELOAD).out.split
  end
end
