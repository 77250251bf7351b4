//! Runs in the background, steered from another process.

use std::io::{BufRead, BufReader, Read, Write};

use serde_json::{Value, json};

use crate::world::{World, prd, story, story_with, wait_for};

#[test]
fn a_background_run_is_paused_steered_and_waited_for() {
    let world = World::with_tasks(2);
    world
        .agent("signal busy; until_ go; build; claim")
        .ralph("start --agent-cmd agent")
        .exits(0)
        .says(".git/ralph/runs/shop-");
    world.until("busy");
    world.ralph("pause").exits(0);
    world.signal("go");
    wait_for("the first landing", || world.landed().len() == 1);
    world.ralph("steer 'Use yen'").exits(0);
    assert_eq!((world.status()["state"].clone(), world.calls().len()), (json!("paused"), 1));
    let follower = world.spawn("logs -f");
    world.ralph("resume").exits(0);
    world.ralph("wait").exits(0);
    follower.finish().exits(0).says("T2: Part 2 landed");
    assert!(world.prompt(1).contains("Use yen"));
    world.ralph("list --all").exits(0).says("complete");
    world.ralph("pause").exits(2).says("not live");
}

#[test]
fn start_reports_what_keeps_a_run_from_starting() {
    World::with_tasks(1).ralph("start").exits(2).says("no coding agent is installed");
}

#[test]
fn stop_lets_the_attempt_land_and_stop_now_does_not() {
    for (flag, landed) in [("", 1), ("--now", 0)] {
        let world = World::with_tasks(2);
        let run = world.agent("signal busy; until_ go; build; claim").spawn_run("");
        world.until("busy");
        world.ralph(&format!("stop {flag}")).exits(0);
        world.signal("go");
        run.finish().exits(1);
        assert_eq!((world.landed().len(), world.status()["state"].clone()), (landed, json!("stopped")));
    }
}

#[test]
fn a_skipped_task_ends_at_once_and_a_retry_brings_it_back() {
    let world = World::with_tasks(2);
    let run = world.agent("once hold && hang; build; claim").spawn_run("");
    world.until("hanging");
    world.ralph("skip t1").exits(0);
    run.finish().exits(1);
    assert_eq!(world.states(), ["skipped", "done"]);
    world.ralph("retry T1 --note 'Mind the pennies'").exits(0);
    world.run("").exits(0);
    assert!(world.prompt(2).contains("Mind the pennies"));
}

#[test]
fn steering_can_come_before_the_first_run() {
    let world = World::with_tasks(2);
    world.ralph("skip T1").exits(0);
    world.ralph("steer 'Use yen'").exits(0);
    world.run("").exits(1);
    assert!(world.landed() == ["T2"] && world.prompt(0).contains("Use yen"));
}

#[test]
fn an_agent_cannot_steer() {
    let world = World::with_tasks(2);
    world
        .agent(&format!("'{}' -C '{}' skip T2; build; claim", env!("CARGO_BIN_EXE_ralph"), world.repo.display()))
        .run("--no-sandbox")
        .exits(0);
    world.ralph("logs T1").says("cannot steer");
}

#[test]
fn undo_is_a_gated_revert_that_reopens_the_task() {
    let world = World::with(&[
        ("prd.json", &prd([story(1), story_with(2, "dependsOn", json!(["T1"]))])),
        ("check.sh", "[ ! -e \"$SEEN/red\" ]\n"),
    ]);
    world.run("").exits(0);
    world.signal("red");
    world.ralph("undo T1").exits(1).says("is red");
    std::fs::remove_file(world.seen.join("red")).unwrap();
    world.ralph("undo T1").exits(0).says("stay done: T2");
    assert_eq!(
        (world.states(), world.read("src/T1.txt")),
        (vec!["pending".to_owned(), "done".to_owned()], String::new())
    );
    world.run("").exits(0);
    assert_eq!(world.landed(), ["T1", "T2", "T1"]);
    assert_eq!(world.ralph("report").stdout.matches("exit 0").count(), 2, "the earlier landing keeps its evidence");
}

#[test]
fn a_live_run_takes_up_an_undo() {
    let world = World::with_tasks(2);
    let run = world.agent("[ $T = T2 ] && { signal busy; until_ go; }; build; claim").spawn_run("");
    world.until("busy");
    world.ralph("undo T1").exits(0);
    world.signal("go");
    run.finish().exits(0);
    assert_eq!(world.landed(), ["T1", "T2", "T1"]);
}

#[test]
fn notifications_carry_the_event_and_never_hold_the_run() {
    let (world, server) = (World::with_tasks(2), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let webhook = format!("http://{}/hook", server.local_addr().unwrap());
    world.configure(
        json!({"notify": {"webhook": webhook, "desktop": true, "command": "cat >> \"$SEEN/events\"; sleep 100"}}),
    );
    world.script(&world.bin.join("notify-send"), "echo \"$3\" >> \"$SEEN/desktop\"");
    let run = world.agent("[ $T = T2 ] || { echo 'Ask <!channel>?'; echo '<promise>BLOCKED</promise>'; exit; }; until_ go; build; claim").spawn_run("");
    let mut request = BufReader::new(server.accept().unwrap().0);
    let headers: Vec<_> = request.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let length = headers.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).unwrap();
    let body: Value = serde_json::from_reader(request.by_ref().take(length)).unwrap();
    request.get_mut().write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n").unwrap();
    assert_eq!(
        (&body["text"], &body["content"]),
        (
            &json!("ralph/shop: T1 is blocked: Ask &lt;!channel&gt;?"),
            &json!("ralph/shop: T1 is blocked: Ask <!channel>?")
        )
    );
    drop(server);
    world.signal("go");
    run.finish().exits(1);
    let kinds: Vec<_> = world
        .read(world.seen.join("events"))
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["kind"].clone())
        .collect();
    assert_eq!(
        (kinds, world.read(world.seen.join("desktop")).lines().count()),
        (vec![json!("block"), json!("finish")], 2)
    );
}
