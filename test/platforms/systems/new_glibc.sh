# Debian sid: the newest glibc, GCC and liburcu, and its own Ruby. Remove $cache/sid to get a newer one.
source "$(dirname "$0")/common.sh"
root=$cache/sid

debian_root sid "$root"
copy_checkout "$root/mwrap"
enter "$root" bash -c '
  source test/platforms/systems/common.sh
  need_test_programs libtcmalloc-minimal4t64
  need_packages bundle=ruby-bundler
  ruby test/platforms/systems/run.rb new_glibc gcc'
