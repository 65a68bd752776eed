# Installs the form $1 from the folder $2 into the rig's home, and runs its self-test.
downloads=$2
root=$HOME/installed

fail() {
    echo "$1" >&2
    exit 1
}

# Checks what is installed below the prefix $1.
check() {
    for file in "$1"/share/man/man1/stockade.1* "$1/share/bash-completion/completions/stockade"; do
        [ -s "$file" ] || fail "$file is missing"
    done
    "$1/bin/stockade" selftest --format row
}

dpkg_in_root() {
    PATH=$PATH:/usr/sbin:/sbin dpkg --root="$root" --log=/dev/null \
        --force-not-root --force-script-chrootless "$@" >/dev/null
}

mkdir "$root"
case $1 in
tarball)
    tar -xf "$downloads"/*.tar.gz -C "$root" --strip-components=1
    check "$root"
    ;;
deb)
    link=$root/etc/apparmor.d/stockade
    mkdir -p "$root/var/lib/dpkg" "$root/etc/apparmor.d/abi"
    touch "$root/etc/apparmor.d/abi/3.0"
    dpkg_in_root --install "$downloads"/*.deb
    [ ! -L "$link" ] || fail "AppArmor 3 was given a profile that it cannot parse"
    check "$root/usr"

    touch "$root/etc/apparmor.d/abi/4.0"
    dpkg_in_root --install "$downloads"/*.deb
    [ -s "$root$(readlink "$link")" ] && [ -L "$link" ] || fail "AppArmor 4 was given no profile"
    dpkg_in_root --purge stockade
    [ -z "$(find "$root/etc" "$root"/usr -name '*stockade*' 2>/dev/null)" ] || fail "files remain"
    ;;
wheel | pip)
    python3 -m venv "$root"
    "$root/bin/pip" install --quiet --no-index --find-links "$downloads" stockade
    PATH=/usr/bin:/bin "$root/bin/python" -c 'import stockade; stockade.run(["true"], check=True)'
    if [ "$1" = wheel ]; then check "$root"; else "$root/bin/stockade" selftest --format row; fi
    ;;
git)
    "$downloads/bin/stockade" selftest --format row
    ;;
*)
    fail "$1 cannot be installed"
    ;;
esac
