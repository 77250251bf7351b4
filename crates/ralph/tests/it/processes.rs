//! Nothing runs away.

use rustix::process::{Pid, Signal, kill_process};

use crate::world::{World, wait_for};

#[test]
fn no_signal_leaves_a_process_and_the_work_is_the_next_start() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP, Signal::KILL] {
        let world = World::with_tasks(1);
        let run = world.agent("if once; then echo half > kept.txt; trap '' INT; hang; fi; build; claim").spawn_run("");
        world.until("hanging");
        kill_process(Pid::from_child(&run.0), signal).unwrap();
        assert_eq!(run.finish().code, (signal != Signal::KILL).then(|| 128 + signal.as_raw()));
        world.run("").exits(0);
        assert!(!world.has_survivors() && world.landed_file("kept.txt") == "half\n");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_daemon_of_an_agent_or_a_gate_does_not_outlive_it() {
    let (world, daemon) = (
        World::with_tasks(1),
        "setsid sh -c 'echo $$ >> \"$SEEN/pids\"; touch \"$SEEN/up$0\"; exec sleep 100' $$ & until [ -e \"$SEEN/up$$\" ]; do sleep 0.01; done",
    );
    world
        .configure(serde_json::json!({"commands": {"test": daemon}}))
        .agent(&format!("{daemon}; build; claim"))
        .run("")
        .exits(0);
    assert!(world.read(world.seen.join("pids")).lines().count() == 3 && !world.has_survivors());
}

#[test]
fn work_that_was_done_before_a_timeout_is_judged() {
    for flag in ["--timeout", "--idle-timeout"] {
        let world = World::with_tasks(1);
        world.agent("build; hang").run(&format!("{flag} 2s")).exits(0).says(flag);
        assert_eq!(world.calls(), ["implement T1", "verify T1"]);
    }
}

#[test]
fn a_gate_that_hangs_is_red() {
    let world = World::with_tasks(1);
    world.run("1 --test '[ ! -e src ] || sleep 100' --gate-timeout 1s").exits(1).says("the limit of --gate-timeout");
}

#[test]
fn a_run_ends_when_its_time_is_up() {
    let world = World::with_tasks(1);
    world.agent("hang").run("--max-time 1s").exits(1).says("--max-time");
    assert!(!world.has_survivors());
}

#[test]
fn a_flood_is_capped_with_its_head_and_tail() {
    let world = World::with_tasks(1);
    world
        .agent("echo first; printf '\\377\\376'; yes | tr -d '\\n' | head -c 20000000; echo; build; claim")
        .run("")
        .exits(0);
    let log = world.ralph("logs T1").exits(0).says("first").says("bytes left out").says("<promise>COMPLETE</promise>");
    assert!(log.stdout.len() < 10 << 20);
}

#[test]
fn a_closed_stdout_does_not_stop_the_run() {
    let world = World::with_tasks(2);
    let mut run = world
        .command(env!("CARGO_BIN_EXE_ralph"))
        .args(["run", "--agent-cmd", "agent"])
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    drop(run.stdout.take());
    assert!(run.wait().unwrap().success() && world.landed().len() == 2);
}

#[test]
fn a_disk_that_takes_no_more_ends_the_run_in_a_state_that_resumes() {
    let world = World::with_tasks(8);
    // No file may grow past a few kilobytes, which the journal soon does.
    let script = format!("trap '' XFSZ; ulimit -f 16; exec '{}' run --agent-cmd agent", env!("CARGO_BIN_EXE_ralph"));
    assert_eq!(world.command("sh").args(["-c", &script]).output().unwrap().status.code(), Some(2));
    assert!((1..8).contains(&world.landed().len()));
    world.run("").exits(0);
    assert_eq!(world.landed().len(), 8);
}

#[test]
fn a_second_run_is_refused_and_a_killed_one_shows_as_failed() {
    let world = World::with_tasks(1);
    let run = world.agent("hang").spawn_run("");
    world.until("hanging");
    world.run("--branch other").exits(2).says("already live");
    drop(run);
    wait_for("the kill to show", || world.status()["state"] == "failed" && !world.has_survivors());
}
