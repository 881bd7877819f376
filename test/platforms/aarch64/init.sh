# The guest's first process. It runs the tests, says how they exited, and switches the machine off.
# With CI set, a test that lacks something fails instead of being skipped.
export PATH=/usr/bin:/bin:/usr/sbin:/sbin HOME=/root LANG=C.UTF-8 CI=true MT_CPU=1

mount -t proc proc /proc
mount -t sysfs sysfs /sys
mkdir /dev/pts /dev/shm
mount -t devpts devpts /dev/pts
ln -s /proc/self/fd /dev/fd
ip link set lo up
ldconfig

cd /mwrap || exit
echo "$(uname -srm), with pages of $(getconf PAGESIZE) bytes"
eval "ruby -Iminitest -Itest -Ilib $(cat arguments) --verbose" </dev/null
echo "The tests exited with $?"

echo o >/proc/sysrq-trigger
sleep 60
