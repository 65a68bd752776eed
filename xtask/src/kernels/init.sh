#!/usr/bin/busybox sh
# The guest's process 1. It writes one line per trial to the second serial port:
# NAMESPACES USER TRIAL STATUS OUTPUT
set -eu
export PATH=/usr/bin

# pivot_root refuses to leave the initramfs, so move to a root that is an ordinary mount.
if [ ! -d /proc ]; then
    busybox mkdir /new
    busybox mount -t tmpfs -o mode=755 tmpfs /new
    busybox cp -R /init /lib /lib64 /usr /new
    busybox chmod -R 755 /new
    busybox mkdir /new/proc
    exec busybox switch_root /new /init
fi

/usr/bin/busybox --install -s /usr/bin
ln -s usr/bin /bin
mkdir -p /dev /etc /run/user /sys /tmp /var/tmp
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mkdir /dev/pts /dev/shm
mount -t devpts devpts /dev/pts
chmod 1777 /dev/shm /tmp /var/tmp
ip link set lo up
printf '%s\n' root:x:0:0::/home/root:/bin/sh dev:x:1000:1000::/home/dev:/bin/sh >/etc/passwd
printf '%s\n' root:x:0: dev:x:1000: >/etc/group

trial() {
    status=0
    su - "$user" -c "cd project && export XDG_RUNTIME_DIR=$runtime && $2" \
        </dev/null >/run/output 2>&1 || status=$?
    echo "$namespaces $user $1 $status $(tr '\n' ' ' </run/output)" >/dev/ttyS1
}

for namespaces in allowed refused; do
    [ $namespaces = allowed ] || sysctl -w user.max_user_namespaces=0
    for user in dev root; do
        home=/home/$user
        runtime=/run/user/$(id -u $user)
        rm -rf "$home"
        mkdir -p "$home/project" "$runtime"
        echo intact >"$home/outside"
        chown -R $user:$user "$home" "$runtime"

        trial unshare 'unshare --user true'
        trial explain 'stockade explain --json'
        trial selftest 'stockade selftest --format json'
        trial plain 'stockade run -- sh -c "echo written >plain" && cat plain'
        trial nested 'stockade run -- stockade run -- sh -c "echo written >nested" && cat nested'
        trial truncate "stockade run -- truncate-path $home/outside"
        trial after-truncate "cat $home/outside"
        trial control "truncate-path $home/outside && wc -c <$home/outside"
        tools=/usr/share/hook-managers
        [ "$namespaces $user" != "allowed dev" ] || trial hooks "sh $tools/trial.sh $tools"
    done
done
poweroff -f
