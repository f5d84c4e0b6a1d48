# Usage: enter-root.sh ROOT FOLDER... -- COMMAND...
# Runs the command with ROOT as its file system, sharing the folders and the working folder.
set -eu
root=$1
shift
# Mount points are made in memory, so that ROOT stays as it was built.
stage=$root/.stage
mkdir -p "$stage"
mount -t tmpfs tmpfs "$stage"

share() {
    mkdir -p "$stage$2"
    mount --rbind "$1" "$stage$2"
}

for entry in "$root"/*; do
    name=${entry##*/}
    if [ -L "$entry" ]; then
        cp -P "$entry" "$stage/"
    else
        case $name in etc | usr | var | bin | sbin | lib | lib64) share "$entry" "/$name" ;; esac
    fi
done
mkdir -m 1777 "$stage/tmp"
for folder in /dev /proc /sys "$PWD"; do
    share "$folder" "$folder"
done
while [ "$1" != -- ]; do
    share "$1" "$1"
    shift
done
shift
exec unshare --root="$stage" --wd="$PWD" "$@"
