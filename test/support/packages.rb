# frozen_string_literal: true

# The gems that `rake gems` has built, and what is needed to try them.
module Packages
  private

  def package(platform) = Globs.expand("#{Children::ROOT}/pkg/mwrap-*[0-9]#{"-#{platform}" if platform}.gem").first

  # Runs commands with the functions of bin/setup.sh, which may take minutes, and returns what they print.
  def provide(commands)
    Fixtures.once(commands) do
      script = "source #{Children::ROOT}/bin/setup.sh; #{commands}"
      out = IO.popen(Children::ENVIRONMENT, ["bash", "-c", script], unsetenv_others: true, &:read)
      assert_predicate Process.last_status, :success?, commands
      out.chomp
    end
  end

  # The folder of that Ruby's programs.
  def conda_ruby(minor) = provide(%(need_ruby #{minor} >&2; echo "$cache/ruby-#{minor}/bin"))
end
