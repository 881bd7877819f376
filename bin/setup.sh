# Sourced by the scripts beside it and by .ci/run. Installs what is missing, and nothing else.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

cache=${XDG_CACHE_HOME:-$HOME/.cache}/mwrap
as_root=()
[[ $(id -u) == 0 ]] || as_root=(sudo)

# The Rubies of CI and the benchmark. test/fixtures/leaks/expected.tsv was measured on these patch releases.
declare -A conda_rubies=([3.1]=3.1.2 [3.2]=3.2.2 [3.3]=3.3.6 [3.4]=3.4.8 [4.0]=4.0.6)

# need_packages [COMMAND=]PACKAGE...: a package is not needed if its command is already on PATH.
need_packages() {
  local wanted missing=()
  for wanted in "$@"; do
    if [[ $wanted == *=* ]] && command -v "${wanted%=*}" >/dev/null; then continue; fi
    dpkg-query -W -f '${Status}' "${wanted#*=}" 2>/dev/null | grep -q 'ok installed' ||
      missing+=("${wanted#*=}")
  done
  [[ ${#missing[@]} -gt 0 ]] || return 0
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu. Make sure that you have: ${missing[*]}" >&2
    return 0
  fi

  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq || echo "apt-get update failed; trying the lists that are here" >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

need_build_tools() {
  need_packages ruby=ruby gcc=gcc make=make libc6-dev liburcu-dev
  ruby -e 'exit File.exist?(RbConfig::CONFIG["rubyhdrdir"] + "/ruby.h")' || need_packages ruby-dev
}

need_test_packages() {
  need_build_tools
  need_packages g++=g++ git=git perl=perl python3=python3 node=nodejs cmake=cmake nm=binutils \
    valgrind=valgrind heaptrack=heaptrack libjemalloc2 libtcmalloc-minimal4 libmimalloc-dev \
    libgmp-dev zlib1g-dev libunwind8 chromium=chromium redis-server=redis-server go=golang-go libzmq3-dev \
    tmux=tmux promtool=prometheus ruby-nokogiri ruby-railties ruby-activejob ruby-ffi \
    libzstd1 zstd=zstd xz=xz-utils lz4=lz4
}

# from_conda FOLDER PACKAGE: installs the package from conda-forge, as $cache/FOLDER.
from_conda() {
  command -v micromamba >/dev/null || {
    echo "$2 comes from conda-forge. Put micromamba on PATH, and try again." >&2
    exit 1
  }
  echo "Installing $2" >&2
  rm -rf "${cache:?}/$1"
  micromamba create --quiet --yes --prefix "$cache/$1" --override-channels --channel conda-forge "$2"
}

# On a CPU with AMX, `mwrap attach` needs gdb 14 or later, and Debian 12 has 13.
use_gdb() {
  need_packages gdb=gdb
  grep -qw amx_tile /proc/cpuinfo && [[ $(gdb --version) =~ \ (9|1[0-3])\.[0-9] ]] || return 0
  [[ -x $cache/gdb/bin/gdb ]] || from_conda gdb "gdb>=14"
  # Its own folder has a Python and other programs, which must not hide the system's.
  mkdir -p "$cache/bin"
  ln -sf "$cache/gdb/bin/gdb" "$cache/bin/gdb"
  PATH=$cache/bin:$PATH
}

# need_ruby MINOR: installs that Ruby from conda-forge, as $cache/ruby-MINOR.
need_ruby() {
  local version=${conda_rubies[$1]}
  [[ $("$cache/ruby-$1/bin/ruby" -e 'print RUBY_VERSION' 2>/dev/null) == "$version" ]] ||
    from_conda "ruby-$1" "ruby==$version"
}

# use_ruby MINOR: puts that Ruby first on PATH.
use_ruby() {
  need_ruby "$1"
  need_packages gcc=gcc g++=g++
  # conda-forge's Rubies build extensions with compilers of these names.
  mkdir -p "$cache/bin"
  ln -sf "$(command -v gcc)" "$cache/bin/x86_64-conda-linux-gnu-cc"
  ln -sf "$(command -v g++)" "$cache/bin/x86_64-conda-linux-gnu-c++"
  PATH=$cache/ruby-$1/bin:$cache/bin:$PATH
}

# Gems go into a folder of this project's own, one for each Ruby.
need_gems() {
  need_packages ca-certificates bundle=ruby-bundler
  GEM_HOME=$cache/gems/$(ruby -e 'print RUBY_VERSION[/\d+\.\d+/]')
  export GEM_HOME
  bundle check >/dev/null 2>&1 || { rm -f Gemfile.lock && bundle install --quiet; }
}

debian_release() {
  # shellcheck disable=SC1091
  (. /etc/os-release && echo "$VERSION_CODENAME")
}

# The address from which this machine takes Debian's packages.
debian_mirror() {
  # shellcheck disable=SC2016
  apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Created-By: Packages' "Release: $(debian_release)" |
    sed -n 1p
}

# debian_root SUITE FOLDER [OPTION...]: installs a minimal Debian there, unless that is done. Options go to debootstrap.
debian_root() {
  [[ ! -e $2/etc/debian_version || -e $2/debootstrap ]] || return 0
  need_packages debootstrap debian-archive-keyring
  "${as_root[@]}" apt-get update -qq || true
  echo "Installing Debian $1" >&2
  "${as_root[@]}" rm -rf "$2"
  "${as_root[@]}" unshare --mount --propagation private \
    debootstrap --variant=minbase "${@:3}" "$1" "$2" "$(debian_mirror)" >/dev/null
}

# debian_source PACKAGE FOLDER: downloads the makers' archive that Debian builds the package from.
debian_source() (
  work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT
  cd "$work" && mkdir -p lists/partial parts
  apt-get update -qq || true
  echo "deb-src $(debian_mirror) $(debian_release) main" >sources.list
  apt=(apt-get -qq -o "Dir::Etc::SourceList=$work/sources.list" -o "Dir::Etc::SourceParts=$work/parts"
    -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update
  "${apt[@]}" source --download-only "$1"
  rm -f ./*.asc && mv ./*.orig.tar.* "$2"
)

# Unpacks Debian's source of the system's Ruby version, as $cache/ruby-source.
need_ruby_source() (
  [[ ! -d $cache/ruby-source ]] || return 0
  need_packages xz=xz-utils
  work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT
  debian_source "ruby$(ruby -e 'print RUBY_VERSION[/\d+\.\d+/]')" "$work"
  cd "$work" && mkdir source && tar -xf ./*.orig.tar.* --strip-components=1 -C source
  mkdir -p "$cache" && mv source "$cache/ruby-source"
)

# Builds that source without --enable-shared, as $cache/ruby-static.
# Only the program is needed, so there is no library and nothing is optimised.
need_static_ruby() (
  [[ ! -x $cache/ruby-static ]] || return 0
  need_ruby_source
  echo "Building a static Ruby" >&2
  work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT
  cp -a "$cache/ruby-source/." "$work" && cd "$work"
  { ./configure --disable-shared --disable-jit-support --without-gmp --without-valgrind optflags=-O0 debugflags= &&
    make -j2 ruby; } >log 2>&1 || { tail -30 log >&2 && exit 1; }
  cp ruby "$cache/ruby-static"
)
