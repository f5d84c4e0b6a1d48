# Usage: mount.sh TYPE OPTIONS FOLDER COMMAND...
set -eu
mount -t "$1" -o "$2" "$1" "$3"
shift 3
exec "$@"
