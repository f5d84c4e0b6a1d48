# Usage: with-wine.sh PREFIX PLACE=FOLDER... -- SCRIPT
# Runs a shell script in which `wine` works, in the working folder as C:\users\$USER\project.
# Each folder appears at its place on C:. Changes to them and to the prefix are kept in memory.
# Start it as the first process of a PID namespace: the wineserver then ends with it.
set -eu
layers=/tmp/layers
overlay() {
    layer=$(mktemp -d "$layers.XXXXXX")
    mkdir -p "$layer/upper" "$layer/work" "$2"
    mount -t overlay -o "lowerdir=$1,upperdir=$layer/upper,workdir=$layer/work,userxattr" none "$2"
}
export WINEPREFIX=/tmp/prefix C=/tmp/prefix/drive_c
overlay "$1" "$WINEPREFIX"
shift
project=$C/users/$USER/project
mkdir -p "$project"
mount --bind "$PWD" "$project"
while [ "$1" != -- ]; do
    overlay "${1#*=}" "$C/${1%%=*}"
    shift
done
cd "$project"
wine() { /usr/lib/wine/wine64 "$@"; }
/usr/lib/wine/wineserver64 -p
eval "$2"
