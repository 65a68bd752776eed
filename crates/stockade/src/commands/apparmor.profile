# Lets this one binary create user namespaces on Ubuntu 24.04 and later. It confines nothing,
# and the commands that stockade runs cannot create namespaces of their own.
# Install as /etc/apparmor.d/stockade, then: apparmor_parser -r /etc/apparmor.d/stockade
abi <abi/4.0>,
include <tunables/global>

profile stockade "/usr/{,local/}bin/stockade" flags=(unconfined) {
  userns,

  include if exists <local/stockade>
}
