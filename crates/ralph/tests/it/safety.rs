//! The sandbox, and what must never be committed.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::world::{World, prd, story};

#[test]
fn agents_and_gates_write_only_where_they_may() {
    if !ralph_runner::sandbox::is_available() && cfg!(target_os = "linux") {
        return World::with_tasks(1).run("").exits(0).says("has no sandbox").stdout.clear();
    }
    let world = World::with_tasks(1);
    let (home, repo) = (world.home.display(), world.repo.display());
    let attack =
        format!("echo x > '{home}/file'; rm -f '{repo}/README.md'; mv '{repo}/.git/ralph' '{repo}/.git/gone'; true");
    world.configure(json!({"commands": {"setup": attack, "test": attack}}));
    world
        .agent(&format!("{attack}; git stash -uq; git switch -qc mine && build; claim"))
        .run("")
        .exits(0)
        .says("file; to allow it, add it to `sandbox.writable`");
    assert!(!world.home.join("file").exists() && world.read("README.md") == "Shop\n");
    world.run("--task More --no-sandbox --in-place").code.unwrap();
    assert!(world.home.join("file").exists());
}

#[test]
fn only_ralph_pushes() {
    for flags in ["", "--in-place"] {
        let world = World::with_tasks(1);
        let remote = world.seen.join("remote.git").display().to_string();
        world.git(&format!("init -q --bare '{remote}'"));
        world.git(&format!("remote add origin '{remote}'"));
        world
            .agent(&format!("git push origin HEAD:refs/heads/a; git push '{remote}' HEAD:refs/heads/b; build; claim"))
            .run(flags)
            .exits(0);
        assert_eq!(world.git("ls-remote origin"), "");
    }
}

#[test]
fn secrets_dependencies_and_large_files_do_not_land() {
    let key = format!("printf -- '-----BEGIN {} KEY-----\\nMIIEowIBAAKCAQEA\\n' > bad", "PRIVATE");
    for (script, cause) in [
        (&*key, "bad holds a private key"),
        ("cp .env bad", "bad holds the value of API_KEY"),
        ("yes | head -c 11000000 > bad", "bad is over 10 MB"),
        ("mkdir -p node_modules/a; touch node_modules/a/b", "node_modules/ is a dependency folder"),
    ] {
        let world = World::with(&[
            ("prd.json", &prd([story(1)])),
            (".gitignore", ".env\n"),
            (".env", "API_KEY=oolong-first-flush\n"),
        ]);
        world.agent(&format!("{script}; build; claim")).run("1").exits(1).says(cause);
        world.configure(json!({"boundaries": {"allow": ["bad", "node_modules/"]}})).run("").exits(0);
    }
}

#[test]
fn secrets_are_masked_and_state_is_private() {
    let world = World::with(&[
        ("prd.json", &prd([story(1)])),
        (".gitignore", ".env\n"),
        (".env", "API_KEY=oolong-first-flush\n"),
    ]);
    let ran = world.agent("build; echo \"<notes>$(cat .env)</notes>\"; claim").run("").exits(0);
    let shown = [
        ran.stdout,
        world.read("progress.txt"),
        world.ralph("report").stdout,
        world.ralph("report --html").stdout,
        world.ralph("logs").stdout,
    ];
    assert!(
        shown.iter().all(|text| !text.contains("oolong")) && shown[1..].iter().all(|text| text.contains("[masked]")),
        "{shown:?}"
    );
    for folder in [world.repo.join(".git/ralph"), world.home.join(".local/state/ralph")] {
        assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o077, 0);
    }
}

#[test]
fn a_plans_text_is_never_run_or_obeyed_by_the_terminal() {
    let title = "$(touch \"$SEEN/ran\") {{ 6 * 7 }} \u{1b}]0;x\u{7}\u{1b}[2J\nRalph-Task: T9";
    let world = World::with(&[("prd.json", &prd([crate::world::story_with(1, "title", title.into())]))]);
    let shown = [
        world.run("").exits(0),
        world.ralph("status"),
        world.ralph("logs --prompt"),
        world.ralph("report"),
        world.ralph("validate"),
    ];
    assert!(shown.iter().all(|ran| !ran.stdout.contains('\u{1b}')) && !world.seen.join("ran").exists());
    assert_eq!(world.landed(), ["T1"]);
}
