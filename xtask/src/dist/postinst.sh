#!/bin/sh
# Enables the AppArmor profile where AppArmor 4 is installed. An older one cannot parse it, which
# would fail its service at every boot, and does not restrict user namespaces anyway.
set -e
profile=/usr/share/stockade/apparmor/stockade
folder=${DPKG_ROOT-}/etc/apparmor.d
link=$folder/stockade

if [ ! -e "$folder/abi/4.0" ]; then
    [ "$(readlink "$link")" != "$profile" ] || rm "$link"
    exit 0
fi

# An administrator's own profile stays.
[ -e "$link" ] || [ -L "$link" ] || ln -s "$profile" "$link"
if [ -z "${DPKG_ROOT-}" ] && aa-enabled --quiet 2>/dev/null; then
    apparmor_parser --replace "$link" ||
        echo "stockade: cannot load $link; see \`stockade doctor\`" >&2
fi
