# A root whose only glibc is RHEL 8's, from conda-forge's sysroot. Its programs are conda-forge's, which need no newer.
# The extensions are built by GCC 8, as on RHEL 8. The tests need a newer one for their own programs.
source "$(dirname "$0")/common.sh"
root=$cache/glibc-2.28-root
programs=$cache/glibc-2.28-programs
sysroot=$programs/x86_64-conda-linux-gnu/sysroot

# on_old_glibc FOLDER PACKAGE...: installs the packages with the sysroot, as $cache/FOLDER.
on_old_glibc() {
  local folder=$1 wanted=(sysroot_linux-64=2.28 "${@:2}")
  [[ $(cat "$cache/$folder/packages" 2>/dev/null) != "${wanted[*]}" ]] || return 0
  from_conda "$folder" "${wanted[0]}"
  echo "Installing ${*:2}" >&2
  CONDA_OVERRIDE_GLIBC=2.28 micromamba install --yes --prefix "$cache/$folder" --override-channels \
    --channel conda-forge "${wanted[@]}" >/dev/null
  echo "${wanted[*]}" >"$cache/$folder/packages"
}

on_old_glibc glibc-2.28-programs "ruby==${conda_rubies[3.4]}" gcc=12 gxx=12 binutils make cmake liburcu=0.14 bash \
  coreutils util-linux grep sed time perl git nodejs gdb valgrind jemalloc gperftools libunwind zstd zlib gmp \
  heaptrack
on_old_glibc glibc-2.28-gcc-8 gcc_impl_linux-64=8.5
# conda-forge's compiler would give every library an RPATH of its own folder.
sed -i 's/-rpath [^ }]*//' "$cache"/glibc-2.28-gcc-8/lib/gcc/*/*/specs

# conda-forge's mimalloc does not replace malloc, and Debian's needs a newer glibc.
[[ -e $programs/lib/libmimalloc.so ]] || (
  need_packages xz=xz-utils
  work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT
  debian_source mimalloc "$work"
  cd "$work" && tar -xf ./*.orig.tar.* --strip-components=1
  "$programs/bin/gcc" -O2 -w -shared -fPIC -pthread -fvisibility=hidden -ftls-model=initial-exec -fno-builtin-malloc \
    -DNDEBUG -DMI_MALLOC_OVERRIDE -DMI_SHARED_LIB -DMI_SHARED_LIB_EXPORT -Iinclude src/static.c \
    -o "$programs/lib/libmimalloc.so"
)

"${as_root[@]}" bash -euc '
  mkdir -p "$1"/{etc,root,usr/lib} && cd "$1"
  ln -sfn bash "$2/bin/sh"
  ln -sfn "$2/bin" bin
  ln -sfn "$2/bin" usr/bin
  ln -sfn "$3/lib64" lib64
  ln -sfn "$3/usr/lib64" usr/lib64
  ln -sfn "$3/usr/lib64/locale" usr/lib/locale
  echo "$2/lib" >etc/ld.so.conf
  echo "root:x:0:0::/root:/bin/sh" >etc/passwd' - "$root" "$programs" "$sysroot"
copy_checkout "$root/mwrap"
enter "$root" "$sysroot/sbin/ldconfig" -X
enter "$root" "PATH=$programs/bin" "GEM_HOME=$programs/share/rubygems" "LIBRARY_PATH=$programs/lib" \
  "CPATH=$programs/include" \
  ruby test/platforms/systems/run.rb old_glibc "$cache/glibc-2.28-gcc-8/bin/x86_64-conda-linux-gnu-gcc"
