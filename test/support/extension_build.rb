# frozen_string_literal: true

# Builds of mwrap.so apart from the checkout's own, for tests that read the objects or need other flags.
module ExtensionBuild
  SOURCE = File.join(Children::ROOT, "ext/mwrap")

  private

  # The folder of a build that has an object and GCC's call graph (*.ci) for each source.
  def analysed_build
    Fixtures.once(:analysed_build) do
      File.join(Fixtures::BUILT, "analysed").tap do |build|
        FileUtils.rm_rf(build)
        FileUtils.mkdir_p(build)
        succeed(Children::RUBY, "#{SOURCE}/extconf.rb", "--with-extra-cflags=-fcallgraph-info=su", chdir: build)
        succeed("make", "-j2", chdir: build)
      end
    end
  end
end
