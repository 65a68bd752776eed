# Makes the least of a systemd machine that can grant scopes, to root and to the user 1000. Its one
# service runs this guest's trials.
unit() {
    mkdir -p "/etc/systemd/$(dirname "$1")"
    file=/etc/systemd/$1
    shift
    printf '%s\n' '[Unit]' DefaultDependencies=no "$@" >"$file"
}
cat >/etc/bus.conf <<'END'
<busconfig><listen>systemd:</listen><auth>EXTERNAL</auth><policy context="default">
<allow user="*"/><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/>
</policy></busconfig>
END
for manager in system user; do
    [ $manager = user ] && socket=%t/bus || socket=/run/dbus/system_bus_socket
    unit $manager/dbus.socket '[Socket]' ListenStream=$socket
    unit $manager/dbus.service Requires=dbus.socket After=dbus.socket '[Service]' Type=notify \
        'ExecStart=/usr/bin/dbus-daemon --config-file=/etc/bus.conf --nofork --nopidfile'
    unit $manager/basic.target
done
unit user/default.target Wants=dbus.service Wants=basic.target
unit system/user@.service After=dbus.service '[Service]' Type=notify User=%i Slice=user-%i.slice \
    'Delegate=pids memory cpu' Environment=XDG_RUNTIME_DIR=/run/user/%i RuntimeDirectory=user/%i \
    'ExecStart=/lib/systemd/systemd --user'
unit system/trials.service After=user@1000.service '[Service]' 'ExecStart=/init trials' \
    StandardOutput=tty StandardError=tty
unit system/default.target 'Wants=dbus.service user@1000.service trials.service'
echo 0123456789abcdef0123456789abcdef >/etc/machine-id
echo ID=guest >/etc/os-release
