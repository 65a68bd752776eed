# Copies this machine's git, Python, Node.js and bash into the guest's root, $1, with their libraries.
library=$(/usr/bin/python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')
programs="/usr/bin/git /usr/bin/python3 /bin/bash $(command -v node)"
cp -L $programs "$1/usr/bin"
cp -a --parents /usr/lib/git-core /usr/share/git-core "$library" "$1"
# Debian's Node.js keeps some of its own modules here.
[ ! -d /usr/share/nodejs ] || cp -a --parents /usr/share/nodejs "$1"
rm -rf "$1$library"/config-* "$1$library/test"
ln -sf git "$1/usr/bin/git-receive-pack"
ldd $programs "$library"/lib-dynload/*.so | grep -o '/[^ ]* (' | tr -d ' (' | sort -u |
    xargs cp -L --parents -t "$1"
