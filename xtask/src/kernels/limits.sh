# Holds the limits to their word where a cgroup holds them. The arguments are put before stockade.
set -eu
stockade() { $before /usr/bin/stockade "$@"; }
before=$*
expect() { case $2 in *$1*) ;; *) echo "expected $1 in: $2"; exit 1 ;; esac; }
hog='dd if=/dev/zero of=/dev/null bs=150M count=1'

limits='--memory 100M --processes 6 --cpus 0.5'
expect 'memory*by cgroup*processes*by cgroup*cpus*by cgroup' "$(stockade explain $limits)"
said=$(stockade run -q $limits --log log -- sh -c "
    own=/sys/fs/cgroup\$(cut -d: -f3 /proc/self/cgroup)
    cat \$own/memory.max \$own/cpu.max
    (echo max >\$own/memory.max) || echo closed
    $hog; echo hog=\$?
    for n in 1 2 3 4 5 6; do sleep 100 & echo started \$n; done" 2>&1 || :)
expect "104857600*50000 100000*closed*hog=137*started 5?sh: can't fork" "$said"
expect '"which":"memory"*"which":"processes"' "$(cat log)"

stockade start -q --name it --memory 100M
expect 'memory limit*hog=137' "$(/usr/bin/stockade exec it -- $hog 2>&1 || echo hog=$?)"
expect alive "$(/usr/bin/stockade exec it -- echo alive)"
/usr/bin/stockade stop it
rm log

$hog
for attempt in 1 2 3 4 5; do
    left=$(find /sys/fs/cgroup -name 'stockade-*' -o -name supervisor)
    [ -n "$left" ] || exec echo limits hold
    sleep 1
done
echo "left: $left"
exit 1
