# Usage: emulate-aarch64.sh QEMU COMMAND...
# Since Linux 6.7 a user namespace has a binfmt_misc of its own; older kernels refuse the mount.
set -eu
mount -t binfmt_misc binfmt_misc /proc/sys/fs/binfmt_misc
# An ELF header: 64-bit, little-endian, executable or shared, machine 0xb7.
magic='\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xb7\x00'
mask='\xff\xff\xff\xff\xff\xff\xff\x00\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff'
# F opens the emulator now, so that it need not exist in another root.
printf '%s\n' ":aarch64:M::$magic:$mask:$1:FP" >/proc/sys/fs/binfmt_misc/register
shift
exec "$@"
