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

trial() {
    status=0
    su - "$user" -c "cd project && export XDG_RUNTIME_DIR=$runtime && $2" \
        </dev/null >/run/output 2>&1 || status=$?
    echo "$namespaces $user $1 $status $(tr '\n' ' ' </run/output)" >/dev/ttyS1
}

furnish() {
    home=/home/$user
    runtime=/run/user/$(id -u $user)
    rm -rf "$home"
    mkdir -p "$home/project" "$runtime"
    echo intact >"$home/outside"
    chown -R $user:$user "$home" "$runtime"
}

# Gives $user a cgroup with a leaf for the shell, and one that `alone` runs a command in.
delegate() {
    given=/sys/fs/cgroup/$namespaces-$user
    mkdir -p $given/shell $given/job
    echo +cpu +memory +pids | tee /sys/fs/cgroup/cgroup.subtree_control >$given/cgroup.subtree_control
    chown -R $user $given
    [ $user != root ] || python3 -Sc "import os; [os.setxattr(own, 'user.delegate', b'1') for own in ('$given', '$given/job')]"
    printf '#!/bin/sh\necho $$ >%s/job/cgroup.procs && exec "$@"\n' $given >/usr/bin/alone
    chmod +x /usr/bin/alone
    echo $$ >$given/shell/cgroup.procs
}

# systemd has started this script again, as a service.
if [ "${1-}" = trials ]; then
    namespaces=allowed
    for user in dev root; do
        furnish
        trial limits 'sh /usr/share/limits.sh'
    done
    poweroff -f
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

if grep -qw with-systemd /proc/cmdline; then
    sh /usr/share/systemd.sh
    exec /lib/systemd/systemd
fi
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t securityfs securityfs /sys/kernel/security

for namespaces in allowed refused; do
    [ $namespaces = allowed ] || sysctl -w user.max_user_namespaces=0
    for user in dev root; do
        furnish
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
        [ "$namespaces $user" != "allowed dev" ] || trial late 'mkdir ../lib && echo API_KEY=hunter2 >../lib/.env &&
            stockade start -q --name late && stockade allow late --write ../lib &&
            stockade exec late -- sh -c "cd ../lib && cat .env && echo written >new" && stockade stop late && cat ../lib/new'
        trial named 'stockade exec $(stockade start -q --idle 30) -- sh -c "sleep 100 >&- 2>&- & echo \$! >pid" &&
            name=$(stockade ps | awk "NR == 2 { print \$1 }") &&
            stockade exec $name -- sh -c "kill \$(cat pid) && echo signalled" && stockade stop $name'
        trial reach 'stockade start -q --name it && stockade exec it -- true && echo control &&
            key=$(sed "s/.*\"pid\":\([0-9]*\).*\"key\":\([0-9]*\).*/\/proc\/\1\/fd\/\2/" ~/.local/state/stockade/sandboxes/v1/it) &&
            cat $key >/dev/null && ! stockade run -q --without proc --read / --waive sockets -- cat $key && stockade stop it'

        # Nothing is delegated yet, although root could write every cgroup.
        echo $$ >/sys/fs/cgroup/cgroup.procs
        trial undelegated 'stockade explain --memory 1G'
        delegate
        if grep -q landlock /sys/kernel/security/lsm; then
            case "$namespaces $user" in "allowed dev" | "refused root")
                trial limits 'sh /usr/share/limits.sh'
                trial limits-alone 'sh /usr/share/limits.sh alone'
                ;;
            esac
        fi
    done
done
poweroff -f
