//! A differential test: seeded sequences of everyday git commands, some inside and some outside,
//! leave what they leave with all of them outside.

use crate::fixture::{CANARY, Caller, Random, Rig, case_for_each};

const SEEDS: u64 = 6;
const STEPS: usize = 30;

/// `$n` is a small number, and `$step` the step's. Many fail in some states, and must fail alike.
const COMMANDS: &str = "
    echo $step >> file$n; git add -A; git commit -qm $step
    mkdir -p dir$n; echo $step > dir$n/file; git add -A
    git switch -qc b$n
    git switch -q b$n
    git switch -q remote$n
    git branch -m renamed$n
    git branch -qD b$n
    git push -qu origin HEAD
    git pull -q --rebase
    git fetch -q --prune
    git branch -qu origin/main
    git branch --unset-upstream
    git remote add r$n https://h.test/$step
    git remote rename r$n s$n
    git remote set-url r$n git@h.test:$step
    git remote remove s$n
    git config user.name \"Name $step\"
    git config --unset user.name
    git config pull.ff only
    echo $step > new$n; git stash -qu
    git stash pop -q
    git reset -q --hard HEAD~1
    git merge -q --no-edit b$n || git merge --abort
    git rebase -q main || git rebase --abort
    git tag -am $step t$n
    git clean -qfd
    git sparse-checkout set dir$n
    git sparse-checkout disable
    git worktree add -q .trees/w$n
    git worktree remove --force .trees/w$n
    git gc -q";

const STATE: &str = "git for-each-ref; git symbolic-ref HEAD; git ls-files -st; git stash list
    git config --local --list | sort; git config --worktree --list | sort; git status -s
    git -C ~/r.git for-each-ref; cat .git/info/exclude; cat .env .mcp.json app/.env.local";

/// Returns each step's status and the state after it.
fn play(rig: &Rig, seed: u64, uses_stockade: bool) -> Vec<String> {
    rig.sh("rm -rf ~/project ~/r.git; cp -a /srv/before/* ~").succeeds();
    let mut random = Random(seed);
    let step = |step| {
        let script = format!("n={}; step={step}; {}", random.below(2), random.line(COMMANDS));
        let date = "2026-01-01T00:00:00Z";
        let script = format!("export GIT_AUTHOR_DATE={date} GIT_COMMITTER_DATE={date}; {script}");
        let outcome = match random.below(4) > 0 && uses_stockade {
            true => rig.run("--write ~/r.git", &script),
            false => rig.sh(&script),
        };
        outcome.lacks("stockade:");
        format!("{script}: {}\n{}", outcome.status, rig.sh(STATE).stdout())
    };
    (0..STEPS).map(step).collect()
}

#[test]
fn git_inside_and_outside_leaves_the_same_repository() {
    let seeds = || (0..SEEDS).map(|seed| seed.to_string()).collect();
    case_for_each(&[Caller::User], seeds, |rig, seed| {
        rig.write(".gitignore", ".env*\n.mcp.json\n.trees\n");
        rig.write(".mcp.json", format!(r#"{{"env": {{"API_KEY": "{CANARY}"}}}}"#));
        for path in [".env", "app/.env.local"] {
            rig.write(path, format!("API_KEY={CANARY}\n"));
        }
        let script = "git add . && git commit -qm Ignore && git clone -q --bare . ~/r.git && \
            git -C ~/r.git branch remote0 && git -C ~/r.git branch remote1 && \
            git remote add origin ~/r.git && git fetch -q && \
            mkdir /srv/before && cp -a ~/project ~/r.git /srv/before";
        rig.sh(script).succeeds();
        let seed = seed.parse().unwrap();
        for (expected, found) in play(rig, seed, false).into_iter().zip(play(rig, seed, true)) {
            assert_eq!(found, expected, "seed {seed}");
            assert_eq!(found.matches(CANARY).count(), 3);
        }
    });
}
