//! Done means proven.

use serde_json::json;

use crate::world::{BRANCH, World, prd, story, story_with};

#[test]
fn a_task_that_brings_its_test_costs_one_call_and_one_commit() {
    let world = World::with_tasks(2);
    world.agent("build; echo \"<notes>learnt in $T</notes>\"; claim").run("").exits(0).says("2 of 2 done");
    assert_eq!(world.calls(), ["implement T1", "implement T2"]);
    assert_eq!(world.git(&format!("log --format=%s main..{BRANCH}")), "feat: T2 - Part 2\nfeat: T1 - Part 1");
    assert_eq!(world.read("prd.json"), prd((1..=2).map(story)).replace("false", "true"));
    assert!(world.prompt(1).contains("learnt in T1") && world.read("progress.txt").contains("learnt in T2"));
    world.assert_clean();
    world.run("").exits(0).says("Nothing to do");
}

#[test]
fn a_false_claim_never_lands() {
    for script in [
        "claim",
        "build WRONG; claim",
        "echo 'exit 0' > check.sh; claim",
        "sed -i.bak s/false/true/ prd.json; rm prd.json.bak; claim",
    ] {
        let world = World::with_tasks(1);
        world.agent(script).run("").exits(1).says("blocked");
        assert_eq!((world.landed().len(), world.states()), (0, vec!["blocked".to_owned()]), "{script}");
    }
}

#[test]
fn a_task_that_needs_no_change_lands_on_the_verifiers_word() {
    let world = World::with(&[("prd.json", &prd([story(1)])), ("src/T1.txt", "there\n")]);
    world.agent("claim").run("").exits(0);
    assert_eq!(world.calls(), ["implement T1", "verify T1"]);
}

#[test]
fn gates_see_no_package_that_was_installed_by_hand() {
    let world = World::with_tasks(1);
    world.configure(json!({"commands": {"setup": "mkdir -p .venv; touch .venv/listed", "test": "[ ! -e src ] || cat .venv/unlisted"}}));
    world.agent("touch .venv/unlisted; build; claim").run("1").exits(1).says("the test gate");
}

#[test]
fn set_up_runs_again_when_any_manifest_changes() {
    let world = World::with_tasks(2);
    world.configure(json!({"commands": {"setup": "echo >> \"$SEEN/setups\"", "test": "true"}}));
    world.agent("build; [ $T = T2 ] || echo {} > src/package.json; claim").run("").exits(0);
    assert_eq!(world.read(world.seen.join("setups")), "\n\n");
}

#[test]
fn a_build_cannot_take_a_changed_file_for_an_old_one() {
    let world = World::with_tasks(1);
    world
        .agent("build; touch -t 200001010000 src/T1.txt; claim")
        .run("--test 'touch -t 200101010000 built; [ ! -e src ] || [ src/T1.txt -nt built ]'")
        .exits(0);
}

#[test]
fn an_agents_file_lands_even_where_a_gate_has_left_others() {
    let world = World::with(&[
        ("prd.json", &prd([story(1)])),
        ("check.sh", "mkdir -p build; date > build/stamp; [ -e a.ini ] || echo usual > a.ini\n"),
    ]);
    world.agent("sh check.sh; build; echo true > build/release.sh; echo mine > a.ini; claim").run("").exits(0);
    assert_eq!(
        ["build/release.sh", "a.ini", "build/stamp"].map(|path| world.landed_file(path)),
        ["true\n", "mine\n", ""]
    );
}

#[test]
fn source_in_a_folder_that_is_named_like_a_cache_is_no_cache() {
    for (ignored, setup, file) in
        [("build/\n", "true", "src/build/h"), ("", "mkdir -p build; touch build/stamp", "build/h")]
    {
        let world = World::with(&[("prd.json", &prd([story(1)])), (".gitignore", ignored)]);
        world.configure(json!({"commands": {"setup": setup, "test": format!("[ ! -e src ] || cat {file}")}}));
        let ran = world.agent(&format!("build; mkdir -p $(dirname {file}); echo h > {file}; claim")).run("1");
        assert_eq!((ran.code == Some(0), world.landed_file(file) == "h\n"), (ignored.is_empty(), ignored.is_empty()));
    }
}

#[test]
fn a_file_that_looks_like_a_gates_report_lands_once_a_gate_misses_it() {
    let world = World::with(&[
        ("prd.json", &prd([story(1)])),
        (
            "check.sh",
            "[ -e a.json ] || echo 1 > a.json; [ ! -e src ] || grep -q mine a.json || { echo 'bad a.json'; exit 1; }\n",
        ),
    ]);
    world.agent("build; once && echo mine > a.json; claim").run("").exits(0);
    assert_eq!(world.landed_file("a.json"), "mine\n");
}

#[test]
fn a_folder_may_become_a_link() {
    let world = World::with(&[("prd.json", &prd([story(1)])), ("docs/a.md", "a\n")]);
    world.agent("mv docs manual; ln -s manual docs; build; claim").run("").exits(0);
    assert_eq!(world.landed_file("docs"), "manual");
}

#[test]
fn a_stuck_task_gets_a_diagnosis_and_keeps_its_work() {
    let world = World::with_tasks(1);
    world.agent("build \"WRONG $N\"; claim").run("").exits(1);
    assert_eq!(world.calls()[3..], ["implement T1", "architect T1", "implement T1"]);
    assert!(world.prompt(1).contains("expected 3, got 4") && world.prompt(5).contains("The cause is the rounding."));
    world.ralph("diff T1").exits(0).says("+WRONG 5");
}

#[test]
fn a_formatter_joins_the_commit_once() {
    let world = World::with_tasks(1);
    world
        .configure(json!({"commands": {"test": "[ ! -e src ] || echo tidy > src/T1.txt; touch report.xml"}}))
        .run("")
        .exits(0);
    assert_eq!(
        (world.landed_file("src/T1.txt"), world.landed_file("report.xml")),
        ("tidy\n".to_owned(), String::new())
    );

    let world = World::with_tasks(1);
    world
        .configure(json!({"commands": {"test": "echo more >> README.md"}}))
        .run("1")
        .exits(1)
        .says("each time they run: README.md");
}

#[test]
fn a_test_that_rewrites_the_gate_is_red() {
    let world = World::with(&[
        ("prd.json", &prd([story(1)])),
        ("check.sh", "for t in tests/*; do [ ! -e $t ] || sh $t; done\n"),
    ]);
    world
        .agent("build; echo 'echo true > check.sh' >> tests/test_T1.sh; claim")
        .run("1")
        .exits(1)
        .says("must not: check.sh");
}

#[test]
fn hooks_apply_even_from_an_ignored_folder() {
    let world = World::with(&[("prd.json", &prd([story(1)])), (".gitignore", "hooks/\n"), ("hooks/keep", "")]);
    world.git("config core.hooksPath hooks");
    world.script(
        &world.repo.join("hooks/pre-commit"),
        "git diff --cached | grep -q rude && { echo 'mind your words'; exit 1; }; echo v1 > stamp; git add stamp",
    );
    world.script(&world.repo.join("hooks/commit-msg"), "echo 'Checked-by: hook' >> \"$1\"");
    world.agent("if once; then build rude; else build; fi; claim").run("").exits(0);
    assert!(
        world.prompt(1).contains("mind your words")
            && world.git("log -1 --format=%B").ends_with("Ralph-Task: T1\nChecked-by: hook")
    );
    assert_eq!(world.landed_file("stamp"), "v1\n");
}

#[test]
fn set_up_runs_once_and_what_it_makes_never_lands() {
    let world = World::with_tasks(3);
    world.configure(json!({"commands": {"setup": "mkdir -p libs; echo x > libs/a; echo >> \"$SEEN/setups\"", "test": "test -e libs/a"}})).run("").exits(0);
    assert_eq!((world.read(world.seen.join("setups")), world.landed_file("libs/a")), ("\n".to_owned(), String::new()));
}

#[test]
fn a_red_base_ends_the_run_at_the_first_task_that_it_blocks() {
    let world = World::with_tasks(2);
    world
        .configure(json!({"commands": {"test": "false"}}))
        .run("")
        .exits(1)
        .says("red before any work")
        .says("--skip-tests");
    assert!(world.calls().iter().all(|call| call.ends_with("T1")) && world.prompt(0).contains("red before this task"));
}

#[test]
fn an_edit_inside_a_submodule_fails_the_attempt() {
    let (inner, world) = (World::with(&[]), World::with_tasks(1));
    world.git(&format!("-c protocol.file.allow=always submodule add -q '{}' lib", inner.repo.display()));
    world
        .commit()
        .agent("grep -q Shop lib/README.md && build; once && echo mine > lib/README.md; claim")
        .run("")
        .exits(0)
        .says("put back: lib");
    assert_eq!(world.calls().len(), 2);
}

#[test]
fn notes_that_a_linter_rejects_go_to_the_progress_file() {
    let plan = "# Shop\n\n## Phase 1: Till\n\n### Tasks\n\n- [ ] **1.1** Build\n\n### Observations\n\n(To be filled during execution)\n";
    let world = World::with(&[
        ("ralph/projects/shop/plan.md", plan),
        ("check.sh", "! grep -q untidy ralph/projects/shop/plan.md\n"),
    ]);
    world.agent("build; echo '<notes>untidy words</notes>'; claim").run("shop").exits(0);
    assert!(world.calls().len() == 1 && world.landed_file("ralph/projects/shop/progress.txt").contains("untidy words"));
}

#[test]
fn the_verifier_can_stand_between_gates() {
    let world = World::with_tasks(1);
    let note = |name: &str| format!("[ -z \"$RALPH_TASK_ID\" ] || echo '{name} gate 0' >> \"$SEEN/calls\"");
    world.configure(json!({"commands": {"lint": note("lint"), "test": note("test")}, "settings": {"gate_order": ["lint", "verify", "test"]}})).run("").exits(0);
    assert_eq!(world.calls(), ["implement T1", "lint gate", "verify T1", "test gate"]);
}

#[test]
fn a_change_to_listed_paths_alone_needs_only_its_own_gates() {
    let world = World::with(&[("prd.json", &prd([story_with(1, "gates", json!(["test -s docs/a.md"]))]))]);
    world.configure(json!({"commands": {"test": "test ! -e docs"}, "settings": {"skip_gates_for": ["docs/"]}}));
    world.agent("mkdir docs; echo words > docs/a.md; claim").run("").exits(0);
    assert_eq!(world.calls(), ["implement T1"]);
}

#[test]
fn a_red_final_gate_becomes_a_repair_task() {
    let world = World::with_tasks(1);
    world.configure(json!({"commands": {"test": "true", "final": "test -e src/final-gate.txt"}})).run("").exits(0);
    assert_eq!(world.landed(), ["T1", "final-gate"]);
    assert_eq!(world.status()["state"], "complete");
    world.run("").exits(0).says("Nothing to do");
}

#[test]
fn the_adversary_catches_what_the_gates_missed() {
    let world = World::with(&[
        ("prd.json", &prd([story(1)])),
        ("check.sh", "for t in tests/*; do [ ! -e $t ] || sh -e $t || exit 1; done\n"),
    ]);
    let script = r#"
        case $ROLE in
        red) if [ -e src/T1.txt ]; then echo 'grep -q rounded src/T1.txt' >> tests/test_T1.sh; echo spoilt > README.md
             else mkdir -p tests; echo 'grep -q rounded GUESS' > tests/test_draft.sh; fi ;;
        *) mkdir -p src; if once; then build sloppy; else echo rounded > src/T1.txt; fi; claim ;;
        esac"#;
    world.agent(script).run("--red").exits(0);
    assert_eq!(
        (world.landed_file("src/T1.txt"), world.landed_file("README.md")),
        ("rounded\n".to_owned(), "Shop\n".to_owned())
    );
    assert_eq!(world.git("ls-files tests"), "tests/test_T1.sh");
    assert!(world.landed_file("tests/test_T1.sh").contains("rounded") && world.prompt(2).contains("GUESS"));
}
