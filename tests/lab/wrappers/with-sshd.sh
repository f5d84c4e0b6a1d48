# Usage: with-sshd.sh SSHD_ROOT LOGIN_SHELL COMMAND...
# Runs the command beside a real sshd on loopback, which its ssh knows as `board`. The variables
# given to this script go to the login and not to the command. Everything lies in ./ssh.
set -eu
tools=$1 shell=$2
shift 2
own=$PWD/ssh
mkdir -p "$own/.ssh"
PATH=$PATH:/usr/sbin:/sbin ip link set lo up
for key in host .ssh/id_ed25519 stranger; do
    [ -e "$own/$key" ] || ssh-keygen -q -t ed25519 -N '' -f "$own/$key"
done
printf 'root:x:0:0::%s:/bin/sh\nmarguerite:x:1000:1000::%s:%s\n' "$own" "$PWD" "$shell" >"$own/passwd"
mount --bind "$own/passwd" /etc/passwd
mount -t tmpfs tmpfs /etc/ssh
echo 'Authorised users only.' >"$own/banner"
echo "[127.0.0.1]:2222 $(cat "$own/host.pub")" >"$own/.ssh/known_hosts"
cat >"$own/.ssh/config" <<END
Host unknown-key
    UserKnownHostsFile /dev/null
Host wrong-key
    IdentityFile $own/stranger
Host board unknown-key wrong-key
    HostName 127.0.0.1
    Port 2222
    User marguerite
    BatchMode yes
    RequestTTY force
END
cat >"$own/sshd_config" <<END
ListenAddress 127.0.0.1:2222
HostKey $own/host
AuthorizedKeysFile $own/.ssh/id_ed25519.pub
PidFile $own/pid
Banner $own/banner
StrictModes no
PasswordAuthentication no
KbdInteractiveAuthentication no
SetEnv $(env | grep -v '^PWD=' | sed 's/.*/"&"/' | tr '\n' ' ')
END
rm -f "$own/pid"
# As an ordinary user, sshd needs none of the accounts and folders that its package would make.
env -i LD_LIBRARY_PATH="$tools/usr/lib/x86_64-linux-gnu" unshare --map-user=1000 --map-group=1000 \
    "$tools/usr/sbin/sshd" -D -E "$own/log" -f "$own/sshd_config" &
server=$!
trap 'kill $server' EXIT
until [ -s "$own/pid" ]; do
    kill -0 $server || { echo "lab: sshd did not start: $(cat "$own/log")" >&2; exit 125; }
    sleep 0.1
done
env -i PATH="$own/bin:$PATH" HOME="$own" "$@"
