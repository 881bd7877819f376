# Debian sid: the newest glibc, GCC and liburcu, and its own Ruby. Remove $cache/sid to get a newer one.
source "$(dirname "$0")/common.sh"
root=$cache/sid

if [[ ! -e $root/etc/debian_version || -e $root/debootstrap ]]; then
  need_packages debootstrap debian-archive-keyring ca-certificates
  mirror=$(debian_mirror)
  echo "Installing Debian sid" >&2
  "${as_root[@]}" rm -rf "$root"
  "${as_root[@]}" unshare --mount --propagation private \
    debootstrap --variant=minbase sid "$root" "$mirror" >/dev/null
fi

copy_checkout "$root/mwrap"
enter "$root" bash -c '
  source test/platforms/systems/common.sh
  need_test_programs libtcmalloc-minimal4t64
  need_packages bundle=ruby-bundler
  ruby test/platforms/systems/run.rb new_glibc gcc'
