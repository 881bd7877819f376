# Sourced by the scripts beside it. Each tests a copy of the checkout, so that the checkout's own build stays.
source "$(dirname "${BASH_SOURCE[0]}")/../../../bin/setup.sh"

# copy_checkout FOLDER: its tmp/ is kept, for the gems that tests install.
copy_checkout() {
  need_packages git=git
  "${as_root[@]}" mkdir -p "$1"
  "${as_root[@]}" find "$1" -mindepth 1 -maxdepth 1 ! -name tmp -exec rm -rf {} +
  git ls-files -z --cached --others --exclude-standard | tar -c --null --ignore-failed-read -T - |
    "${as_root[@]}" tar -x -C "$1"
}

# enter ROOT [NAME=VALUE...] COMMAND...: runs the command in /mwrap, with ROOT as / and a clean environment.
enter() {
  local root=$1
  shift
  need_ruby 3.2
  need_packages ca-certificates
  "${as_root[@]}" unshare --mount --propagation private bash test/platforms/systems/enter.sh "$root" "$cache" \
    "TEST=${TEST:-}" "TESTOPTS=${TESTOPTS:-}" "MWRAP_TEST_OTHER_RUBY=$cache/ruby-3.2/bin/ruby" "$@"
}

# need_test_programs TCMALLOC: what the tests of run.rb use, on Debian. The name of that package varies.
need_test_programs() {
  need_build_tools
  need_packages g++=g++ git=git perl=perl python3=python3 node=nodejs cmake=cmake nm=binutils time \
    valgrind=valgrind heaptrack=heaptrack libjemalloc2 libmimalloc-dev libgmp-dev zlib1g-dev libunwind8 libzstd1 \
    libffi-dev "$1"
  use_gdb
}
