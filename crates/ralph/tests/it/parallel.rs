//! Several slots, one green branch.

use serde_json::json;

use crate::world::{World, prd, story};

/// Both tasks start from the same commit.
const TOGETHER: &str = "signal up-$T; until_ up-T1; until_ up-T2";

#[test]
fn changes_that_are_red_together_go_back_without_a_charge() {
    let world = World::with(&[
        ("prd.json", &prd([story(1), story(2)])),
        ("check.sh", "[ $(grep -rls 8080 src | wc -l) -le 1 ] || { echo 'port in use'; exit 1; }\n"),
    ]);
    world.configure(json!({"settings": {"max_retries": 0}}));
    world
        .agent(&format!("{TOGETHER}; if once; then build 8080; else build 9090; fi; claim"))
        .run("-j 2")
        .exits(0)
        .says("green alone");
    assert!(world.calls().len() == 3 && world.prompt(2).contains("port in use") && world.prompt(2).contains("feat: T"));
}

#[test]
fn conflict_markers_never_land() {
    let world = World::with_tasks(2);
    let script = "if once; then echo $T > README.md; elif ! once again; then echo both > README.md; fi; build; claim";
    world.agent(&format!("{TOGETHER}; {script}")).run("-j 2").exits(0).says("conflict markers were left in README.md");
    assert_eq!(
        (world.landed_file("README.md"), world.git("log --oneline '-S<<<<<<<'")),
        ("both\n".to_owned(), String::new())
    );
}

#[test]
fn gates_that_collide_charge_no_task() {
    let world = World::with(&[
        ("prd.json", &prd((1..=4).map(story))),
        ("check.sh", "mkdir \"$SEEN/port\" || exit 1; sleep 0.2; rm -r \"$SEEN/port\"\n"),
    ]);
    world.run("-j 4").exits(0);
    assert_eq!(world.calls().len(), 4);
}

#[test]
fn a_slow_verifier_holds_up_no_other_task() {
    let world = World::with_tasks(3);
    let script = "# own verdict\ncase $ROLE$T in verify*) until_ third; judge ;; *T1) build ;; *T3) test -e src/T2.txt && signal third; build; claim ;; *) build; claim ;; esac";
    world.write("prd.json", &prd([story(1), story(2), crate::world::story_with(3, "dependsOn", json!(["T2"]))]));
    world.agent(script).run("-j 2").exits(0);
    assert_eq!(world.landed()[0], "T2");
}

#[test]
fn a_plan_with_no_order_gets_one_call_to_find_it() {
    for (answer, words) in [
        (r#"[{"id": "T1", "depends_on": ["T2"]}, {"id": "T2"}, {"id": "T3", "depends_on": ["T1"]}]"#, "after T2"),
        ("No idea", "one at a time"),
    ] {
        let world = World::with(&[("shop.md", "- [ ] T1 One\n- [ ] T2 Two\n- [ ] T3 Three\n")]);
        world
            .agent(&format!("[ $ROLE = order ] && {{ echo '{answer}'; exit; }}; build; claim"))
            .run("shop.md -j 2 -n 1")
            .exits(1)
            .says(words);
        assert_eq!(world.landed(), [if answer == "No idea" { "T1" } else { "T2" }]);
        world.run("shop.md -j 2").exits(0);
        assert_eq!(
            world.calls().iter().filter(|call| *call == "order -").count(),
            if answer == "No idea" { 2 } else { 1 }
        );
    }
}

#[test]
fn a_team_first_breaks_its_task_into_a_plan() {
    let world = World::with(&[("split.json", &prd([story(1), story(2)]))]);
    world
        .agent(&format!("[ $ROLE = plan ] && {{ cp split.json tasks.json; exit; }}; {TOGETHER}; build; claim"))
        .run("--task Shop --team")
        .exits(0);
    assert_eq!((world.landed().len(), world.calls().len()), (2, 3));
}

#[test]
fn two_plans_keep_their_work_and_notes_apart() {
    let world = World::with(&[("one.md", "- [ ] T1 One\n- [ ] T2 Two\n"), ("two.md", "- [ ] T3 Three\n")]);
    let first = world
        .agent("[ $T = T2 ] && { signal busy; until_ go; }; build; echo \"<notes>of $T</notes>\"; claim")
        .spawn_run("one.md");
    world.until("busy");
    world.run("two.md").exits(0).says("another run has it");
    world.signal("go");
    first.finish().exits(0);
    assert_eq!(
        (world.landed_on("ralph/two"), world.git("show ralph/two:progress.txt").contains("of T1")),
        (vec!["T3".to_owned()], false)
    );
}
