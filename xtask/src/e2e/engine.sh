# Becomes a Docker engine. Runs in new mount, network and PID namespaces, with $tools, the unpacked
# packages, and $folder, which takes the socket.

# Hides any other engine's sockets, and keeps images and containers in memory.
mount -t tmpfs tmpfs /run
mkdir /run/tools
mount --bind "$tools" /run/tools
PATH=/run/tools/usr/sbin:/run/tools/usr/bin:$PATH
# The daemons write to these, whatever their flags.
for written in /opt /etc/docker; do
    [ ! -d "$written" ] || mount -t tmpfs tmpfs "$written"
done

echo '{"deprecated-key-path": "/run/key.json"}' >/run/daemon.json
exec dockerd --config-file=/run/daemon.json --host="unix://$folder/engine.sock" \
    --data-root=/run/data --exec-root=/run/exec --pidfile=/run/dockerd.pid \
    --storage-driver=vfs --exec-opt=native.cgroupdriver=cgroupfs --cgroup-parent=/stockade-e2e \
    --bridge=none --iptables=false --ip-forward=false --ip-masq=false
