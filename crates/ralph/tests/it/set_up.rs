//! Finding the plan, setting a project up, and tidying.

use crate::world::{World, prd, story};

#[test]
fn the_plan_is_found_in_the_usual_places() {
    let world = World::empty();
    world.ralph("status").exits(2).says("there is no plan here");
    world.write("PRD.md", "### US-1: Stale\n- [ ] a\n");
    world.write("scripts/ralph/prd.json", &prd([story(1)]));
    world.ralph("validate").exits(0).says("scripts/ralph/prd.json as JSON").says("chosen over PRD.md");
    world.write(".kiro/specs/till/tasks.md", "- [ ] 1. Build\n");
    world
        .ralph("validate")
        .exits(2)
        .says("several plans could be meant: scripts/ralph/prd.json, .kiro/specs/till/tasks.md");
}

#[test]
fn analyze_keeps_what_the_user_wrote() {
    let world = World::with(&[("Cargo.toml", "[dev-dependencies]\ninsta = '1'\n"), ("src/lib.rs", "")]);
    world.ralph("init").exits(0).says("Kept .ralph/config.yaml");
    world.write(
        "PROJECT_SPEC.md",
        &(world.read("PROJECT_SPEC.md").replace("## Layout\n", "## Layout\nMine, inside\n") + "\nMine, after\n"),
    );
    world.write("src/more.rs", "");
    world.agent("echo '- Errors are typed' > PATTERNS.md").ralph("analyze --deep --agent-cmd agent").exits(0);
    world.ralph("analyze").exits(0);
    let spec = world.read("PROJECT_SPEC.md");
    assert!(
        ["Mine, inside", "Mine, after", "`src/`: 2 files", "- insta", "Errors are typed"]
            .iter()
            .all(|part| spec.matches(part).count() == 1)
            && !spec.contains("1 file"),
        "{spec}"
    );
}

#[test]
fn prose_is_converted_by_an_agent_and_nothing_is_overwritten() {
    let world = World::with(&[("idea.txt", "We need a till.\n"), ("good.json", &prd([story(1)]))]);
    world
        .agent("if once; then echo '{' > tasks.json; else cp good.json tasks.json; fi")
        .ralph("convert idea.txt -o tasks.yaml --agent-cmd agent")
        .exits(0);
    assert!(world.prompt(1).contains("Mend these faults") && world.read("tasks.yaml").contains("It works"));
    world.ralph("convert good.json -o tasks.yaml").exits(2).says("tasks.yaml exists");
}

#[test]
fn reset_archives_notes_and_reopens_tasks_even_from_a_stale_checkout() {
    let world =
        World::with(&[("prd.json", &prd([story(1), story(2)])), ("progress.txt", "## Codebase Patterns\n\nPennies\n")]);
    world.write("README.md", "Mine\n");
    world.agent("build $$; echo \"<notes>old of $T</notes>\"; claim").run("").exits(0);
    world.ralph("reset --tasks T2").exits(0).says("Reopened 1 task").says(".ralph/archive/progress-");
    world.run("").exits(0);
    assert_eq!(world.landed(), ["T1", "T2", "T2"]);
    assert!(world.prompt(2).contains("Pennies") && !world.prompt(2).contains("old of"));
}

#[test]
fn clean_removes_only_what_finished_runs_have_left() {
    let world = World::with_tasks(2);
    world.run("1").exits(1);
    world.ralph("clean").exits(0).says("the slot");
    assert_ne!(world.git("for-each-ref refs/ralph"), "");
    world.run("").exits(0);
    world.ralph("clean --dry-run").exits(0).says("2 saved attempts").says("Nothing was removed");
    world.ralph("clean").exits(0);
    assert_eq!((world.git("for-each-ref refs/ralph"), world.landed().len()), (String::new(), 2));
    world.ralph("clean").exits(0).says("nothing to remove");
    world.ralph("report").exits(0).says("2 of 2 done");
}

#[test]
fn doctor_gives_the_fix_for_each_fault() {
    let world = World::with_tasks(1);
    world
        .configure(serde_json::json!({"commands": {"test": "nowhere test"}}))
        .ralph("doctor")
        .exits(2)
        .says("npm install -g")
        .says("needs nowhere");
    world
        .configure(serde_json::json!({}))
        .agent_called("codex", "")
        .ralph("doctor")
        .exits(0)
        .says("1.2.3")
        .says("would use codex");
}

#[test]
fn an_edited_skill_is_kept() {
    let (world, skill) = (World::empty(), ".claude/skills/ralph/SKILL.md");
    world.ralph("skill install").exits(0).says(".agents/skills/ralph-prd/SKILL.md");
    world.write(skill, &world.read(skill).replace("minute", "hour"));
    world.ralph("skill install").exits(0).says(&format!("Kept {skill}")).says("Wrote .agents/skills/ralph/SKILL.md");
}

#[test]
fn completions_and_man_pages_come_from_the_commands() {
    let world = World::empty();
    world.ralph("completions bash").exits(0).says("--max-iterations");
    world.ralph("man pages").exits(0);
    assert!(world.read("pages/ralph-run.1").contains("dry\\-run"));
}
