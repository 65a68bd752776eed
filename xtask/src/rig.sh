# Sets up the rig's new namespaces, then runs the arguments. rig.rs supplies the variables.

# /run comes first and takes in the host's files, which may live under /tmp or /home.
umask 022
mount -t tmpfs -o mode=755 tmpfs /run
mkdir -p /run/rig/home "/run/user/$id"
mount -t tmpfs -o mode=755 tmpfs /run/rig/home
install "$xtask" /run/rig/xtask
install -D "$stockade" /run/rig/home/.local/bin/stockade
chown -R "$owner:$owner" /run
if [ -n "${lent-}" ]; then
    mkdir -p "/run/rig/home/$lent_at"
    mount --bind -o ro "$lent" "/run/rig/home/$lent_at"
fi

mount -t tmpfs tmpfs /tmp
if [ -n "${own_shared_folders-}" ]; then
    mount -t tmpfs tmpfs /var/tmp
    mount -t tmpfs tmpfs /dev/shm
    mount -t devpts -o newinstance,ptmxmode=666 devpts /dev/pts
fi
mount -t tmpfs -o mode=755 tmpfs /home
mkdir "$home"
mount --move /run/rig/home "$home"

printf '%s\n' "root:x:0:0::/root:/bin/sh" "dev:x:$id:$id::$home:/bin/bash" >/run/rig/passwd
mount --bind /run/rig/passwd /etc/passwd
printf '%s\n' root:x:0: "dev:x:$id:" >/run/rig/group
mount --bind /run/rig/group /etc/group
ip link set lo up

# Not `exec`: this shell is process 1. It reaps orphans, and its exit ends whatever is left.
cd "$home"
"$@"
exit
