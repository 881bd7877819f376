# frozen_string_literal: true

require "test_helper"
require "rubygems/package"
require "support/packages"

# The prebuilt gem, with no compiler and no make on PATH.
class PrebuiltTest < MwrapTest
  include Packages

  WORK = <<~RUBY
    require "mwrap"
    $kept = ["x" * 5_000_000]
    puts Mwrap.tracking?, Mwrap::Heap.why($kept.first).to_s.inspect, Mwrap.snapshot.facts.libraries
    Mwrap::Heap.dump("heap.json")
  RUBY

  def test_it_needs_only_glibc_2_28_and_names_nothing_of_this_machine
    spec.spec.files.grep(/\.so\z/).tap { assert_equal 4 * minors.size, _1.size }.each do |name|
      path = "#{unpacked}/#{name}"
      dynamic = succeed("objdump", "-p", path).out

      assert_empty dynamic.scan(/NEEDED +(\S+)/).flatten.grep_v(/\A(?:libc|libm|libdl|libpthread|ld-linux-x86-64)\.so/)
      assert_operator dynamic.scan(/GLIBC_2\.(\d+)/).flatten.map(&:to_i).max, :<=, 28
      refute_match(/RPATH|RUNPATH/, dynamic)
      refute_match(/cds_|urcu|rcu_/, succeed("nm", "-D", path).out)
      assert_empty File.binread(path).scan(/#{Regexp.union(ROOT, "#{Dir.home}/", "conda", "/lib/ruby")}[ -~]*/n), name
    end
  end

  def test_it_carries_what_the_licence_of_liburcu_asks_for
    archive = Globs.expand("#{unpacked}/vendor/liburcu/*.tar.*").first

    assert_includes succeed("tar", "-tf", archive).out, "/src/rculfhash.c"
    assert_includes File.read("#{unpacked}/vendor/liburcu/lgpl-2.1.txt"), "LESSER GENERAL PUBLIC LICENSE"
    assert_equal(*[ROOT, unpacked].map { |base| Dir.glob("ext/**/*.{c,h,rb}", base: base) })
  end

  def test_neither_musl_nor_a_newer_ruby_gets_it
    assert_equal "x86_64-linux-gnu", spec.spec.original_platform.to_s
    allowed = [*minors, minors.last.sub(/\d+\z/, &:next)].map do |minor|
      spec.spec.required_ruby_version.satisfied_by?(Gem::Version.new("#{minor}.0"))
    end

    assert_equal [*[true] * minors.size, false], allowed
  end

  def test_on_each_ruby_that_it_was_built_with
    minors.each { |minor| assert_works("#{conda_ruby(minor)}/ruby") }
  end

  def test_on_another_build_of_ruby
    assert_works(RUBY)
  end

  private

  def spec = Gem::Package.new(package("x86_64-linux-gnu"))
  def minors = spec.spec.files.filter_map { _1[%r{/([\d.]+)/mwrap\.so\z}, 1] }.sort
  def unpacked = "#{folder}/unpacked".tap { spec.extract_files(_1) unless File.exist?(_1) }

  def assert_works(ruby)
    home = Dir.mktmpdir("gems", folder)
    env = { "GEM_HOME" => home, "PATH" => home }
    succeed(ruby, "#{File.dirname(ruby)}/gem", *%W[install --local -N -i #{home}], package("x86_64-linux-gnu"),
            env: env)
    launcher = [ruby, "#{home}/bin/mwrap"]

    assert_equal "leak.rb:6", summary_rows(succeed(*launcher, ruby, "leak.rb", env: env, chdir: "#{ROOT}/examples").err)
      .keys.first
    assert_launches(ruby, launcher, env)
    assert_attaches(ruby, launcher, env)
  end

  # With no GEM_HOME, the library can be required only because the preload has put it on the load path.
  def assert_launches(ruby, launcher, env)
    FileUtils.rm_rf(%W[#{folder}/traces #{folder}/heap.json])
    write("app.rb", WORK)
    command = [*launcher, "--trace", "traces", "/usr/bin/env", "-u", "GEM_HOME", ruby, "app.rb"]
    tracking, chain, *libraries = succeed(*command, env: env).out.lines(chomp: true)

    assert_equal "true", tracking
    assert_includes chain, "$kept"
    assert_includes libraries, succeed(ruby, "-e", 'print RbConfig::CONFIG["rubylibdir"]').out
    assert_includes succeed(*launcher, *%w[heap top heap.json], env: env).out, "$kept"
    assert_includes succeed(*launcher, *%w[replay traces --allocator glibc], env: env).out, "glibc"
  end

  def assert_attaches(ruby, launcher, env)
    write("idle.rb",
          "$stdout.syswrite(?\\n); $stdin.gets; $kept = 'x' * 5_000_000; $stdout.syswrite(?\\n); $stdin.read")
    env = ENVIRONMENT.merge(env.except("PATH"))
    IO.popen(env.except("GEM_HOME"), [ruby, "idle.rb"], "r+", chdir: folder, unsetenv_others: true) do |server|
      server.gets
      succeed(*launcher, "attach", server.pid.to_s, env: env)
      server.puts
      server.gets

      assert_match(/5\.0 MB .*idle\.rb:1$/, succeed(*launcher, "report", server.pid.to_s, env: env).out)
    end
  end
end
