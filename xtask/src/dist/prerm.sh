#!/bin/sh
# Takes back the link that postinst made.
set -e
link=${DPKG_ROOT-}/etc/apparmor.d/stockade

if [ "$1" = remove ] && [ "$(readlink "$link")" = /usr/share/stockade/apparmor/stockade ]; then
    if [ -z "${DPKG_ROOT-}" ] && aa-enabled --quiet 2>/dev/null; then
        apparmor_parser --remove "$link" || true
    fi
    rm "$link"
fi
