# frozen_string_literal: true

require "test_helper"
require "support/packages"

# The final stage of a Rails image: Ruby and jemalloc, a plain user, and no compiler or liburcu.
class BareRootTest < MwrapTest
  include Packages

  SCRIPT = <<~SH
    for file in /usr/bin/gcc /usr/bin/cc /usr/bin/make /usr/lib/*/liburcu*; do test ! -e "$file"; done
    id -u
    bash -c 'TIMEFORMAT="installed in %R s"; time gem install --local --user-install /home/*.gem' 2>&1
    PATH=$(ruby -e 'print Gem.user_dir')/bin:$PATH
    mwrap doctor
    mwrap ruby "$(gem contents mwrap | grep examples/leak.rb)"
  SH

  def test_it_installs_and_finds_the_leak
    root = provide('debian_root "$(debian_release)" "$cache/bare" --include=ruby,libjemalloc2; echo "$cache/bare"')
    FileUtils.cp(package("x86_64-linux-gnu"), folder)
    FileUtils.chmod_R("a+rwX", folder)
    result = succeed(*("sudo" unless Process.uid.zero?), "unshare", "--mount", "sh", "-ec", <<~SH, root, folder, SCRIPT)
      mount -t proc proc "$0/proc"
      mount --bind "$1" "$0/home"
      chroot --userspec=1000:1000 "$0" env -i HOME=/home PATH=/usr/bin LD_PRELOAD=libjemalloc.so.2 sh -ec "$2"
    SH
    puts result.out[/installed in .*/]

    assert_match(/\A1000$.*^ok +allocator +\S*libjemalloc.*^Tracking works/m, result.out)
    location, (bytes,) = summary_rows(result.err).first
    assert_match(%r{examples/leak\.rb:6\z}, location)
    assert_in_delta 51_200_000, bytes, 100_000
  end
end
