# Sourced by the scripts beside it and by .ci/run. Installs what is missing, and nothing else.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

cache=${XDG_CACHE_HOME:-$HOME/.cache}/mwrap

# need_packages [COMMAND=]PACKAGE...: a package is not needed if its command is already on PATH.
need_packages() {
  local wanted missing=() sudo=()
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
  [[ $(id -u) == 0 ]] || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq || echo "apt-get update failed; trying the lists that are here" >&2
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

need_build_tools() {
  need_packages ruby=ruby gcc=gcc make=make libc6-dev liburcu-dev
  ruby -e 'exit File.exist?(RbConfig::CONFIG["rubyhdrdir"] + "/ruby.h")' || need_packages ruby-dev
}

# Gems go into a folder of this project's own, one for each Ruby.
need_gems() {
  need_packages ca-certificates bundle=ruby-bundler
  GEM_HOME=$cache/gems/$(ruby -e 'print RUBY_VERSION[/\d+\.\d+/]')
  export GEM_HOME
  bundle check >/dev/null 2>&1 || { rm -f Gemfile.lock && bundle install --quiet; }
}
