# Usage: with-adbd.sh ADB_ROOT ADBD_ROOT PHONE PYTHON COMMAND...
# Runs the command beside a real adbd on loopback, whose root holds mksh, toybox and PHONE's files.
# It must be the first process of a PID namespace, whose end takes adbd and adb's server with it.
set -eu
client=$1 system=$2 phone=$3 python=$4
shift 4
[ $$ = 1 ] || { echo "lab: with-adbd.sh needs a PID namespace" >&2; exit 125; }
PATH=$PATH:/usr/sbin:/sbin ip link set lo up
stage=$PWD/stage
mkdir -p "$stage" "$PWD/bin"
mount -t tmpfs tmpfs "$stage"
mkdir -p "$stage/usr" "$stage/dev" "$stage/proc" "$stage/sys" "$stage/data"
cp -R "$phone/." "$stage"
mount --rbind "$system/usr" "$stage/usr"
for folder in /proc /sys; do mount --rbind $folder "$stage$folder"; done
for device in null urandom; do
    touch "$stage/dev/$device"
    mount --bind /dev/$device "$stage/dev/$device"
done
ln -s usr/lib usr/lib64 system/bin "$stage"
ln -s /usr/bin/mksh "$stage/system/bin/sh"
for tool in $(unshare --root="$stage" /usr/bin/toybox); do
    [ -e "$stage/system/bin/$tool" ] || [ "$tool" = sh ] || ln -s /usr/bin/toybox "$stage/system/bin/$tool"
done

export ADB_MDNS=0
unshare=$(command -v unshare)
"$python" "${0%/*}/without-vsock.py" env -i ADB_MDNS=0 PATH=/system/bin ANDROID_ROOT=/system \
    "$unshare" --root="$stage" /usr/lib/android-sdk/platform-tools/adbd >"$PWD/adbd.log" 2>&1 &
server=$!
libraries=$client/usr/lib/x86_64-linux-gnu
printf '#!/bin/sh\nLD_LIBRARY_PATH=%s exec %s "$@"\n' \
    "$libraries/android:$libraries" "$client/usr/bin/adb" >"$PWD/bin/adb"
chmod +x "$PWD/bin/adb"
export PATH="$PWD/bin:$PATH"
# Port 5555, where adb's server looks for an emulator.
until grep -q ':15B3 .* 0A ' /proc/net/tcp /proc/net/tcp6; do
    kill -0 $server || { echo "lab: adbd did not start: $(cat "$PWD/adbd.log")" >&2; exit 125; }
    sleep 0.1
done
timeout 60 adb wait-for-device 2>/dev/null
"$@"
