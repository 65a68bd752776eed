# Becomes Debian 13's apparmor_parser, since Debian 12's knows neither `abi/4.0` nor `userns`.
# Runs in an empty folder, which takes apt's lists and the packages. Nothing is installed.

keyring=/usr/share/keyrings/debian-archive-keyring.gpg
echo "deb [signed-by=$keyring] http://deb.debian.org/debian trixie main" >sources.list
mkdir -p lists/partial cache
apt() {
    apt-get -qq -o APT::Sandbox::User=root -o Dir::Etc::SourceParts=- -o Dir::Cache="$PWD/cache" \
        -o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::State::Lists="$PWD/lists" "$@"
}
apt update
apt download apparmor/trixie libc6/trixie
for package in *.deb; do dpkg -x "$package" root; done

libraries=$(echo root/usr/lib/*-linux-gnu)
exec "$libraries"/ld-linux-*.so.* --library-path "$libraries" root/usr/sbin/apparmor_parser \
    --config-file=/dev/null --base="$PWD/root/etc/apparmor.d" "$@"
