# Usage: limit-memory.sh BYTES COMMAND...
# Runs the command in a new child of this process's memory cgroup, and then removes the child.
set -eu
bytes=$1
shift
own=$(sed -n 's/^[0-9]*:memory://p' /proc/self/cgroup)
if [ -n "$own" ]; then
    child=/sys/fs/cgroup/memory$own/lab-$$
    limit=memory.limit_in_bytes swap=memory.swappiness
else
    child=/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)/lab-$$
    limit=memory.max swap=memory.swap.max
fi

refuse() {
    echo "lab: this case needs a cgroup that may have children with memory limits: $child" >&2
    exit 125
}

mkdir "$child" 2>/dev/null || refuse
trap 'rmdir "$child"' EXIT
[ -w "$child/$limit" ] || refuse
echo "$bytes" >"$child/$limit"
[ ! -w "$child/$swap" ] || echo 0 >"$child/$swap"
sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' "$child" "$@"
