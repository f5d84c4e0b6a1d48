# Usage: limit-cpu.sh MICROSECONDS COMMAND...
# Runs the command with that much processor time in every 100 ms, in a new child of this process's
# CPU cgroup, and then removes the child.
set -eu
quota=$1
shift
own=$(sed -n 's/^[0-9]*:cpu\(,cpuacct\)\{0,1\}://p' /proc/self/cgroup)
if [ -n "$own" ]; then
    child=/sys/fs/cgroup/cpu$own/lab-$$ limit=cpu.cfs_quota_us
else
    child=/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)/lab-$$ limit=cpu.max
fi

refuse() {
    echo "lab: this case needs a cgroup that may have children with CPU quotas: $child" >&2
    exit 125
}

mkdir "$child" 2>/dev/null || refuse
trap 'rmdir "$child"' EXIT
[ -w "$child/$limit" ] || refuse
echo "$quota" >"$child/$limit"
sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' "$child" "$@"
