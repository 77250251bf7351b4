//! What needs no shell of the test's own, and so runs on every system.

use std::path::Path;

use crate::world::{World, prd, story, story_with};

#[test]
fn the_demo_catches_a_false_claim_and_lands_the_repair() {
    let world = World::empty();
    world
        .ralph("demo .")
        .exits(0)
        .says("is scripted")
        .says("discount 995 10: expected 896, got 895")
        .says("✓ verify")
        .says("Complete: 3 of 3 done");
    assert_eq!(world.landed_on("ralph/tea-shop"), ["US-001", "US-002", "US-003"]);
    assert_eq!(world.status()["iteration"], 4);
    world.ralph("demo .").exits(2).says("is not empty");
}

#[test]
fn the_help_fits_one_screen() {
    let help = World::empty().ralph("--help").exits(0).stdout;
    assert!(help.lines().count() < 24 && help.lines().all(|line| line.len() <= 80), "{help}");
}

#[test]
fn status_works_outside_a_repository() {
    let world = World::empty();
    world.write("prd.json", &prd([story_with(1, "passes", true.into()), story(2)]));
    let status = world.status();
    assert_eq!(
        serde_json::json!([status["state"], status["done"], status["total"], status["next"]["id"], status["cost_usd"]]),
        serde_json::json!(["idle", 1, 2, "T2", null])
    );
}

#[test]
fn validate_gives_every_fault_with_its_line() {
    let world = World::empty();
    world.write(".ralph/config.yaml", "settings:\n  jobs: many\n");
    world.write("tasks.yaml", "tasks:\n- {id: a, title: A, depends_on: [b]}\n- {id: b, title: B, depends_on: [a]}\n- {id: c, title: C, depends_on: [nil]}\n");
    world
        .ralph("validate")
        .exits(2)
        .says(".ralph/config.yaml:2")
        .says("tasks.yaml:4")
        .says("depends_on: [nil]")
        .says("tasks.yaml:2");
}

#[test]
fn the_manuals_examples_are_valid() {
    let example = |page: &str, language: &str| {
        let page =
            std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs").join(page)).unwrap();
        page.split(&format!("```{language}\n")).nth(1).unwrap().split("```").next().unwrap().to_owned()
    };
    for (config, dialect) in [("config.md", "json"), ("agents.md", "markdown"), ("watching.md", "json")] {
        let world = World::empty();
        world.write(".ralph/config.yaml", &example(config, "yaml"));
        world.write("plan", &example("plans.md", dialect));
        assert!(!world.ralph("validate plan").exits(0).says("2 tasks").stderr.contains("config.yaml:"));
    }
}

#[test]
fn every_starter_plan_is_valid() {
    for dialect in ["json", "stories", "checklist", "yaml", "phases"] {
        let world = World::empty();
        world.ralph(&format!("init --plan {dialect}")).exits(0);
        let ran = world.ralph("validate").exits(0).says("0 done");
        assert_eq!(ran.stderr.matches("warning").count(), 1, "only the lack of gates: {}", ran.stderr);
    }
}

/// With `UPDATE_DOCS=1`, writes the file instead.
#[track_caller]
fn assert_generated(path: &str, text: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs").join(path);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, text).unwrap();
    }
    assert!(
        std::fs::read_to_string(&path).unwrap().replace("\r\n", "\n") == text,
        "{} is out of date; run the tests with UPDATE_DOCS=1",
        path.display()
    );
}

#[test]
fn the_generated_docs_are_current() {
    let world = World::empty();
    for name in ["config", "prd"] {
        assert_generated(&format!("{name}.schema.json"), &world.ralph(&format!("schema {name}")).exits(0).stdout);
    }
    let help = world.ralph("--help").stdout;
    let mut reference = format!(
        "# Commands\n\nThis page is generated from `ralph --help`. Options that `run` lists are not repeated.\n\n```text\n{help}```\n"
    );
    let of = |command: &str| world.ralph(&format!("{command} --help")).exits(0).stdout.replace("ralph.exe", "ralph");
    let (run, words) = (of("run"), |line: &str| line.split_whitespace().collect::<String>());
    for command in help.lines().filter(|line| line.starts_with(' ')).flat_map(str::split_whitespace) {
        let text = of(if command == "skill" { "skill install" } else { command });
        let is_new = |line: &&str| {
            command == "run" || !line.trim_start().starts_with('-') || !words(&run).contains(&words(line))
        };
        let parts = text
            .split("\n\n")
            .map(|part| part.lines().filter(is_new).map(str::trim_end).collect::<Vec<_>>().join("\n"));
        let shared: Vec<_> = ["--max-iterations", "--skip-tests", "--agent-cmd"]
            .into_iter()
            .zip(["those under Loop", "the gates under Proof", "those under Agent and Limits"])
            .filter(|(flag, _)| command != "run" && text.contains(flag))
            .map(|(_, kind)| kind)
            .collect();
        reference += &format!(
            "\n## {command}\n\n```text\n{}\n```\n",
            parts.filter(|part| !part.ends_with(':')).collect::<Vec<_>>().join("\n\n")
        );
        if !shared.is_empty() {
            reference += &format!("\nIt also takes these options of `run`: {}.\n", shared.join("; "));
        }
    }
    assert_generated("commands.md", &reference);
}
