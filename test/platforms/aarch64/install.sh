#!/usr/bin/env bash
# Installs the emulator and the cross compiler, makes the guest unless it is cached, and prints its folder.
# That has `root`, which is Debian's arm64 packages unpacked; `root.img`, the same as a disk; and `kernel`.
recipe=$(sha256sum <"$0" | cut -c1-12)
source "$(dirname "$0")/../../../bin/setup.sh"
guest=$cache/aarch64-$recipe
PATH=$PATH:/usr/sbin

# The cloud kernel has NVMe and ext4 built in, so it boots with no initrd and no modules.
kernel=linux-image-cloud-arm64
packages=(base-files base-passwd bash coreutils dash grep iproute2 libc-bin mount procps sed util-linux
  ruby ruby-dev gcc g++ libc6-dev liburcu-dev libunwind8 libzstd1 libjemalloc2 libtcmalloc-minimal4 libmimalloc-dev)

# An apt with its own state, to which this is an arm64 machine with nothing installed.
guest_apt() {
  "$1" -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "APT::Sandbox::User=$(id -un)" \
    -o "Dir::Etc::SourceList=$work/sources.list" -o "Dir::Etc::SourceParts=$work/parts" \
    -o "Dir::State::Lists=$work/lists" -o "Dir::State::Status=$work/status" -o "Dir::Cache=$work" "${@:2}"
}

download() {
  mkdir -p lists/partial archives/partial parts && touch status
  apt-get update -qq || true
  echo "deb $(debian_mirror) $(debian_release) main" >sources.list
  guest_apt apt-get update
  guest_apt apt-get install --download-only --no-install-recommends -y "${packages[@]}"
  guest_apt apt-get download "$(guest_apt apt-cache depends "$kernel" | sed -n 's/.*Depends: //p')"
}

# No package's scripts are run, so this needs neither root nor an emulator.
unpack() {
  local package link
  mkdir -p guest/root
  for package in archives/*.deb; do dpkg-deb --extract "$package" guest/root; done
  dpkg-deb --fsys-tarfile linux-image-*.deb | tar -xO --wildcards './boot/vmlinuz-*' >guest/kernel
  cp guest/root/usr/share/base-passwd/passwd.master guest/root/etc/passwd
  cp guest/root/usr/share/base-passwd/group.master guest/root/etc/group
  echo "127.0.0.1 localhost" >guest/root/etc/hosts
  mkdir guest/root/mwrap
  # The cross linker would follow an absolute link out of the guest.
  find guest/root/usr/lib -lname '/*' | while read -r link; do ln -sfnr "guest/root$(readlink "$link")" "$link"; done
  # The files belong to whoever runs this, and the guest's root must not become that user.
  find guest/root -type f -perm /6000 -exec chmod ug-s {} +
  mke2fs -q -t ext4 -O ^has_journal -d guest/root guest/root.img 4G
}

make_guest() (
  echo "Making the aarch64 guest"
  mkdir -p "$cache"
  work=$(mktemp -d "$cache/unfinished.XXXXXX") && trap 'rm -rf "$work"' EXIT
  cd "$work"
  download
  unpack
  mv guest "$guest"
)

{
  need_packages ruby make=make qemu-system-aarch64=qemu-system-arm mke2fs=e2fsprogs \
    gcc-aarch64-linux-gnu libc6-dev-arm64-cross
  [[ -d $guest ]] || make_guest
} >&2
printf %s "$guest"
