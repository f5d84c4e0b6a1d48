# Usage: with-loopback.sh COMMAND...
# Starts the side's own loopback interface, for processes that talk to each other.
PATH=$PATH:/usr/sbin:/sbin ip link set lo up || { echo "lab: cannot start the loopback interface" >&2; exit 1; }
exec "$@"
