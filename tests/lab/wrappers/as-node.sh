# Usage: as-node.sh COMMAND...
# Gives one rank of a job a host name of its own, and the variable in ODD_VARIABLE if it is rank 2.
rank=${RANK:-$OMPI_COMM_WORLD_RANK}
if [ "$rank" = 2 ] && [ -n "$ODD_VARIABLE" ]; then export "$ODD_VARIABLE"; fi
exec unshare --uts sh -c 'hostname "$0" && exec "$@"' "quartz$((rank + 5))" "$@"
