# frozen_string_literal: true

require "test_helper"

class DoctorTest < MwrapTest
  def test_all_is_well
    report = JSON.parse(succeed(*LAUNCHER, "doctor", "--format", "json").out)

    assert report["works"]
    assert_equal(["ok"] * 5, report["checks"].map { |check| check["result"] })
  end

  def test_names_the_allocator_and_writes_no_dump
    env = { "LD_PRELOAD" => ALLOCATORS[:jemalloc], "MWRAP" => "dump_path:dump" }

    assert_match(/^ok +allocator +\S+libjemalloc.*^Tracking works/m, succeed(*LAUNCHER, "doctor", env: env).out)
    refute_path_exists "#{folder}/dump"
  end

  def test_an_allocator_ahead
    assert_problem(/^problem LD_PRELOAD +libjemalloc.so.2 is ahead/,
                   env: { "LD_PRELOAD" => "#{ALLOCATORS[:jemalloc]}:#{LIBRARY}" })
  end

  def test_a_bad_entry
    assert_problem(/^problem MWRAP +"dump_fb:2" has an unknown key/, env: { "MWRAP" => "dump_fb:2" })
  end

  def test_a_ruby_of_another_version
    assert_problem(/^problem ruby +no Ruby lines: this mwrap.so was built for/, "--ruby", other_ruby)
  end

  def test_a_ruby_that_is_missing
    assert_problem(/^problem ruby +could not run/, "--ruby", "./none")
  end

  private

  def assert_problem(pattern, *arguments, **options)
    result = mwrap("doctor", *arguments, **options)

    assert_equal 2, result.status.exitstatus
    assert_match pattern, result.out
  end
end
