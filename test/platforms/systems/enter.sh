# enter.sh ROOT SHARED_FOLDER [NAME=VALUE...] COMMAND...
# Runs in a mount namespace of its own, so the mounts end with it.
set -euo pipefail
root=$1 shared=$2
shift 2

mkdir -p "$root"/{mwrap,host,etc/ssl/certs}
install -d -m 1777 "$root/tmp"
cp -L /etc/{resolv.conf,hosts} "$root/etc"
cp -L /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/host.crt"
mount --bind "$root" "$root"
for folder in /dev /proc /sys "$shared"; do
  mkdir -p "$root$folder"
  # Not the shared folder's own mounts: the root is one of them.
  if [[ $folder == "$shared" ]]; then bind=--bind; else bind=--rbind; fi
  mount "$bind" "$folder" "$root$folder"
done

# Not chroot, under which the kernel refuses the user namespaces that some tests make.
cd "$root"
pivot_root . host
cd /mwrap
exec /usr/bin/env -i HOME=/root PATH=/usr/sbin:/usr/bin LANG=C.UTF-8 SSL_CERT_FILE=/etc/ssl/host.crt "$@"
