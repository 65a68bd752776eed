# Run in the rig's project. `stockade` is today's build.
released=~/builds/released/stockade
relinked=~/builds/relinked/stockade
expect() { [ "$2" = "$3" ] || { printf '%s: expected\n%s\nbut got\n%s\n' "$1" "$2" "$3" >&2; exit 1; }; }

mkdir -p ~/.config/stockade ~/data
echo shared >~/data/file
echo from-a-file >~/token
cat >~/.config/stockade/config.toml <<'TOML'
[secrets.APP_TOKEN]
file = "~/token"

[profiles.default]
scan_limit = 50000

[profiles.work]
locked  = true
home    = "profile"
read    = ["~/data"]
hide    = ["src/*.rs"]
secrets = ["APP_TOKEN"]
require = ["processes", "workspace-secrets"]
env     = { pass = ["APP_*"], set = { CI = "1" } }
net     = { mode = "allow", allow = ["example.com"] }
TOML
printf 'PORT=1\nAPI_KEY=made-up-key\n' >.env

fill='mkdir ~/a && echo "$1" >~/a/login && chmod 400 ~/a/login && ln -s a ~/link'
look='cat ~/link/login; stat -c "%a %N" ~/a ~/a/login ~/link; cat .env; echo "${APP_TOKEN-} ${CI-}"
    cat ~/data/file src/main.rs 2>&1; true'
for profile in default work; do
    "$released" run -p $profile -- sh -c "$fill" sh "login of $profile"
done
# An agent had one home for all projects.
"$released" run -p claude -- sh -c 'cd; mkdir -p .claude; echo login >.claude/.credentials.json
    for project in "$1" /elsewhere; do
        folder=.claude/projects/$(echo "$project" | tr -c "[:alnum:]\n" -); mkdir -p "$folder"
        echo "{\"cwd\":\"$project\"}" >"$folder/session.jsonl"
    done' sh "$PWD"
# Without their sizes, since a launch may add a file of its own.
homes() { "$1" clean | grep ' profile ' | sed 's/ *[0-9]* KiB//'; }
homes=$(homes "$released")
# Only the release's record says that this was withheld.
git add --intent-to-add .env

for profile in default work; do
    before=$("$released" run -p $profile -- sh -c "$look")
    expect "the release's own home" "login of $profile" "$(echo "$before" | head -n 1)"
    expect "the release's cover" 0 "$(echo "$before" | grep -c made-up-key)"
    for build in stockade "$relinked"; do
        expect "$build with $profile" "$before" "$("$build" run -p $profile -- sh -c "$look")"
    done
done
for build in stockade "$relinked"; do
    expect "$build clean" "$homes" "$(homes "$build")"
done
look='cat ~/.claude/.credentials.json ~/.claude/projects/*/session.jsonl'
for build in stockade "$relinked"; do
    expect "$build with an agent's home" "login
{\"cwd\":\"$PWD\"}" "$("$build" run -p claude -- sh -c "$look")"
done
"$relinked" selftest --format row
