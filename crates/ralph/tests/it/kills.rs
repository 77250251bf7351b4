//! A kill at any moment is mended by the same command.

use std::time::Duration;

use crate::world::{World, prd, story, wait_for};

/// Kills ralph as it starts its `nth` git command, which then runs to its end. False if there are fewer.
fn run_killed_at(world: &World, nth: usize, flags: &str) -> bool {
    let (git, shim) = (which::which("git").unwrap(), world.bin.join("git"));
    let script = format!(
        "[ -n \"$RALPH_SLOT\" ] || {{ echo >> \"$SEEN/gits\"; [ $(wc -l < \"$SEEN/gits\") -lt {nth} ] || ! mkdir \"$SEEN/killed\" 2>/dev/null || kill -9 $PPID; }}"
    );
    world.script(&shim, &format!("{script}\nexec '{}' \"$@\"", git.display()));
    let code = world.run(flags).code;
    std::fs::remove_file(shim).unwrap();
    world.lend("git");
    code.is_none()
}

/// Tries every `stride`th step of a run of one task, from a seeded one.
fn kill_at_each_step(ignored: &str, flags: &str, stride: usize) {
    let mut kills = 0;
    for nth in (fastrand::Rng::with_seed(flags.len() as u64).usize(1..=stride)..).step_by(stride) {
        let world = World::with(&[("prd.json", &prd([story(1)])), (".gitignore", ignored)]);
        world.agent("build; echo \"$$\" >> src/calls.txt; echo '<notes>a lesson</notes>'; claim");
        if !run_killed_at(&world, nth, flags) {
            break;
        }
        world.run(flags).exits(0);
        let what = format!("after a kill at git command {nth}");
        assert_eq!(world.read("src/calls.txt").lines().count(), world.calls().len(), "work was lost {what}");
        assert_eq!(
            (world.read("prd.json").contains("true"), world.read("progress.txt").matches("a lesson").count()),
            (true, 1),
            "{what}"
        );
        if !flags.contains("--no-commit") {
            assert_eq!(
                (world.landed_on("HEAD"), world.git("status --porcelain")),
                (vec!["T1".to_owned()], String::new()),
                "{what}"
            );
        }
        assert_eq!(
            world.git("branch --show-current") == "main",
            flags.contains("--no-commit") || flags.contains("--merge"),
            "{what}"
        );
        kills += 1;
    }
    assert!(kills * stride > 15, "only {kills} kills");
}

#[test]
fn at_each_step_of_a_landing() {
    kill_at_each_step("", "", 1);
}

#[test]
fn with_an_ignored_plan() {
    kill_at_each_step("prd.json\nprogress.txt\n", "", 2);
}

#[test]
fn without_commits() {
    kill_at_each_step("", "--no-commit", 2);
}

#[test]
fn in_place() {
    kill_at_each_step("", "--in-place", 2);
}

#[test]
fn in_place_without_commits() {
    kill_at_each_step("", "--in-place --no-commit", 3);
}

#[test]
fn during_a_merge() {
    kill_at_each_step("", "--merge", 2);
}

#[test]
fn at_random_moments_with_four_slots() {
    let (world, mut chance) = (World::with_tasks(30), fastrand::Rng::with_seed(4));
    while world.landed().len() < 25 {
        let (mut run, before) = (world.spawn_run("-j 4"), world.calls().len());
        wait_for("a call", || world.calls().len() > before || run.0.try_wait().unwrap().is_some());
        std::thread::sleep(Duration::from_millis(chance.u64(..300)));
    }
    world.run("-j 4").exits(0);
    assert_all_landed_once(&world, 30);
}

fn assert_all_landed_once(world: &World, tasks: usize) {
    let mut landed: Vec<usize> = world.landed().iter().map(|id| id[1..].parse().unwrap()).collect();
    landed.sort_unstable();
    assert_eq!(landed, (1..=tasks).collect::<Vec<_>>());
    assert_eq!(world.git("log --oneline -SWRONG -- src"), "");
    world.assert_clean();
}

/// Gives the main process's memory in kilobytes and its open files, sampled over the run.
#[cfg(target_os = "linux")]
fn soak(tasks: usize) -> Vec<(usize, usize)> {
    let (world, mut chance) = (World::with_tasks(tasks), fastrand::Rng::with_seed(1));
    let faults = [
        "build WRONG; claim; exit",
        "exit 0",
        "build; kill -9 $$",
        "build; echo x > .ralph/x; claim; exit",
        "sleep 100 & echo $! >> \"$SEEN/pids\"",
        "git checkout -q --orphan mess",
        ":",
        ":",
        ":",
    ];
    let cases: String = (1..=tasks).map(|task| format!("T{task}) {} ;;\n", chance.choice(faults).unwrap())).collect();
    world
        .configure(serde_json::json!({}))
        .agent(&format!("if once; then case $T in\n{cases}esac; fi; build; echo \"<notes>Of $T</notes>\"; claim"));
    let (mut run, mut samples) = (world.spawn_run("-j 4"), Vec::new());
    let proc = std::path::PathBuf::from(format!("/proc/{}", run.0.id()));
    while run.0.try_wait().unwrap().is_none() {
        let memory = world
            .read(proc.join("status"))
            .lines()
            .find_map(|line| line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB")?.parse().ok());
        samples.extend(memory.zip(std::fs::read_dir(proc.join("fd")).ok().map(Iterator::count)));
        std::thread::sleep(Duration::from_millis(50));
    }
    run.finish().exits(0);
    assert_all_landed_once(&world, tasks);
    assert!(!world.has_survivors() && samples.iter().all(|(_, files)| *files < 110), "{samples:?}");
    samples
}

#[test]
#[cfg(target_os = "linux")]
fn a_short_soak_with_random_faults() {
    soak(40);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "slow: run it with `cargo test --release long_soak -- --ignored --nocapture`"]
fn a_long_soak_has_flat_memory() {
    let samples = soak(1000);
    let quarters: Vec<_> = samples
        .chunks(samples.len().div_ceil(4))
        .map(|part| {
            (part.iter().map(|sample| sample.0).max().unwrap(), part.iter().map(|sample| sample.1).max().unwrap())
        })
        .collect();
    println!("the most kilobytes and open files in each quarter: {quarters:?}");
    assert!(quarters[3].0 < quarters[0].0 * 5 / 4);
}
