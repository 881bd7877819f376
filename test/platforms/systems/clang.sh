# The extensions are built by Debian's clang. The tests' own programs are still built by GCC.
source "$(dirname "$0")/common.sh"

need_test_programs libtcmalloc-minimal4
need_packages clang=clang
need_ruby 3.2
need_static_ruby
export MWRAP_TEST_OTHER_RUBY=$cache/ruby-3.2/bin/ruby MWRAP_TEST_STATIC_RUBY=$cache/ruby-static
(as_root=() && copy_checkout "$cache/clang")
cd "$cache/clang"
need_gems
# Debian 12's Valgrind gives up on clang's DWARF 5.
bundle exec ruby test/platforms/systems/run.rb clang "clang -fdebug-default-version=4"
