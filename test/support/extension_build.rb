# frozen_string_literal: true

require "shellwords"

# Builds of mwrap.so apart from the checkout's own, for tests that read the objects or need other flags.
module ExtensionBuild
  SOURCE = File.join(Children::ROOT, "ext/mwrap")
  # For builds that test something other than the code that the compiler makes. They take half the time.
  UNOPTIMISED = "-O0 -g0 -U_FORTIFY_SOURCE"
  QUICK_MAKE = { "MAKEFLAGS" => "-j2 ARCH_FLAG=#{UNOPTIMISED.shellescape}" }.freeze

  private

  # The folder of a build that has an object and GCC's call graph (*.ci) for each source.
  def analysed_build
    Fixtures.once(:analysed_build) do
      build_in(File.join(Fixtures::BUILT, "analysed"), "-fcallgraph-info=su")
    end
  end

  # The folder of a copy of lib and bin, whose mwrap.so was built with a macro defined as in `definition`.
  def build_with(definition)
    Fixtures.once(definition) do
      File.join(Fixtures::BUILT, definition[/\w+/]).tap do |copy|
        FileUtils.rm_rf(copy)
        build = build_in("#{copy}/build", "#{UNOPTIMISED} -D#{definition}")
        FileUtils.cp_r(%W[#{Children::ROOT}/lib #{Children::ROOT}/bin], copy)
        FileUtils.cp("#{build}/mwrap.so", "#{copy}/lib/mwrap")
      end
    end
  end

  def build_in(build, flags)
    FileUtils.rm_rf(build)
    FileUtils.mkdir_p(build)
    succeed(Children::RUBY, "#{SOURCE}/extconf.rb", "--with-extra-cflags=#{flags}", chdir: build)
    succeed("make", "-j2", chdir: build)
    build
  end
end
