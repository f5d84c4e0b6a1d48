# Usage: hardware.sh ROOT COMMAND...
# Shows the command ROOT's /sys, /dev and /proc/driver in place of this machine's.
set -eu
root=$1
shift
mkdir -p "$root/dev/shm" "$root/proc/driver" "$root/sys/class" "$root/sys/module"
for node in null zero urandom; do
    touch "$root/dev/$node"
    mount --bind "/dev/$node" "$root/dev/$node"
done
for folder in sys/bus sys/class sys/module proc/driver dev; do
    mount --rbind "$root/$folder" "/$folder"
done
exec "$@"
