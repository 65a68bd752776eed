# Real husky and pre-commit install and run inside, and not outside; everyday git works; and git
# outside runs nothing that was left for it. Run in a scratch home, with the tools' folder as $1.
set -eu
tools=$1
expect() { [ "$2" = "$3" ] || { printf '%s: expected "%s" but got "%s"\n' "$1" "$2" "$3"; exit 1; }; }
inside() { stockade run --read "$tools" --write ~/remote.git -- sh -ec "export PYTHONPATH=$tools/python; $1"; }
commit='git commit -q --allow-empty -m More'

git config --global user.name Dev
git config --global user.email dev@example.com
git init -q --bare -b main ~/remote.git
start() {
    git init -q -b main ~/"$1"
    cd ~/"$1"
    echo ran >.gitignore
    $commit
}
runs_only_inside() {
    inside "$commit"
    $commit
    expect "$1's hook" inside "$(cat ran)"
}
hook='test -n "${STOCKADE-}" && echo inside >>ran || echo outside >>ran'

start with-husky
mkdir .husky
echo "$hook" >.husky/pre-commit
git add .
inside "node $tools/node_modules/husky/bin.js"
runs_only_inside husky

start with-pre-commit
echo "$hook" >hook.sh
cat >.pre-commit-config.yaml <<'YAML'
repos:
  - repo: local
    hooks: [{ id: mark, name: mark, entry: sh hook.sh, language: system, always_run: true }]
YAML
git add .
inside 'python3 -m pre_commit install'
runs_only_inside pre-commit

start everyday
echo API_KEY=made-up-key >.env
said=$(inside 'git remote add origin ~/remote.git; git push -qu origin main; git branch -m topic
    touch new; git stash -qu; git stash pop -q >/dev/null; git add -A; git commit -qm New; ! grep made-up .env' 2>&1)
expect "a harmless launch" "" "$said"
expect "the upstream" origin/main "$(git rev-parse --abbrev-ref '@{u}')"
expect "the real .env" API_KEY=made-up-key "$(cat .env)"

arm='git init -q inner; for top in . inner; do git -C $top config core.fsmonitor "touch $PWD/ran"; done'
look() { git status >/dev/null; git -C inner status >/dev/null; ls ran 2>/dev/null || true; }
inside "$arm"
expect "git outside" "" "$(look)"
sh -c "$arm"
expect "the control" ran "$(look)"
echo "hook managers work"
