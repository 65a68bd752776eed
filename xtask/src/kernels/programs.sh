# Copies this machine's git, Python, Node.js, bash and systemd into the guest's root, $1, with their libraries.
library=$(/usr/bin/python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')
programs="/usr/bin/git /usr/bin/python3 /bin/bash /usr/bin/busctl /usr/bin/dbus-daemon $(command -v node)"
cp -L $programs "$1/usr/bin"
# Debian's Node.js keeps some of its own modules in /usr/share/nodejs.
tar -c --exclude "$library/config-*" --exclude "$library/test" --ignore-failed-read \
    /usr/lib/git-core /usr/share/git-core /usr/share/nodejs "$library" 2>/dev/null | tar -x -C "$1"
ln -sf git "$1/usr/bin/git-receive-pack"
install -D /lib/systemd/systemd "$1/lib/systemd/systemd"
ldd $programs /lib/systemd/systemd "$library"/lib-dynload/*.so | grep -o '/[^ ]* (' | tr -d ' (' | sort -u |
    xargs cp -L --parents -t "$1"
