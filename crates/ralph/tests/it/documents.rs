//! From an idea to a reviewed merge.

use crate::world::World;

const DESIGN: &str = "# Shop\n\n> **Status:** Draft\n> **Date:** 2027-01-01\n\n## Goal\n\nSell.\n\n## Current State\n\nNo till.\n\n## The till\n\nAdds.\n\n\
    ## Interaction with Existing Code\n\nNone.\n\n## Files Changed\n\nsrc\n\n## Open Questions\n\n1. Which currency? _(Open)_\n";
const FOLDER: &str = "ralph/projects/shop";

fn plan() -> String {
    let phase = |n: usize, title: &str| {
        format!(
            "## Phase {n}: {title}\n\n**Goal:** It works.\n\n### Tasks\n\n- [ ] **{n}.1** Build `src/a`\n- [ ] **{n}.2** Build + test gate: `true`\n\n### Observations\n\n(To be filled during execution)\n\n"
        )
    };
    format!(
        "# Shop\n\n> **Status:** Not started\n> **Current phase:** Phase 1\n\n{}{}## Files Changed Summary\n\n(To be filled during execution)\n",
        phase(1, "Till"),
        phase(2, "Final verification")
    )
}

fn review(critical: &str) -> String {
    format!(
        "# Review\n\n> **Reviewer:** script\n> **Date:** 2027-01-01\n> **Commit range:** a..b\n> **Verdict:** See below\n\n## Summary\n\nRead.\n\n## Findings\n\n### Critical\n\n{critical}\n\n\
         ### Important\n\nNone.\n\n### Trivial\n\nNone.\n\n## Design Compliance Checklist\n\nMet.\n\n## Test Coverage Assessment\n\nFair.\n"
    )
}

/// An agent that writes each document from a copy in `$SEEN`, and a stray file beside it.
fn writers() -> World {
    let world = World::with(&[]);
    let documents = [
        ("design", DESIGN.to_owned()),
        ("plan", plan()),
        ("bad", review("**C1. Pennies are lost**\n\nSee `src/a:1`.")),
        ("good", review("None.")),
    ];
    documents.iter().for_each(|(name, text)| std::fs::write(world.seen.join(name), text).unwrap());
    world.agent(&format!(
        r#"case $ROLE in
        design) if grep -q 'Nobody will answer\. ' "$PROMPT"; then sed 's/_(Open)_/_Resolved:_ Pounds/' "$SEEN/design" > {FOLDER}/design.md
                elif [ -e {FOLDER}/design.md ]; then printf '\n## Money\n\nWorked in.\n' >> {FOLDER}/design.md; else cp "$SEEN/design" {FOLDER}/design.md; fi ;;
        plan) cp "$SEEN/plan" {FOLDER}/plan.md ;;
        review) if [ -e src/C1.txt ]; then cp "$SEEN/good" {FOLDER}/review.md; else cp "$SEEN/bad" {FOLDER}/review.md; fi ;;
        *) build; claim; exit ;;
        esac; touch stray.txt"#
    ));
    world
}

#[test]
fn ship_takes_an_idea_to_a_merge() {
    let world = writers();
    world.ralph("ship shop 'A till' --yes --merge --agent-cmd agent").exits(0).says("merged into main");
    assert_eq!(
        world.calls(),
        ["design -", "plan -", "implement phase-1", "implement phase-2", "review -", "address C1", "review -"]
    );
    assert_eq!(
        (world.landed_on("main").len(), world.git("branch --show-current"), world.read("stray.txt")),
        (3, "main".to_owned(), String::new())
    );
    assert!(
        world.read(format!("{FOLDER}/plan.md")).contains("- `src/phase-1.txt`: added in Phase 1")
            && world.prompt(4).contains("+phase-2")
    );
    world.assert_clean();
    world.ralph("ship shop 'A till' --yes --merge --agent-cmd agent").exits(0);
    assert_eq!(world.calls().len(), 7);
}

#[test]
fn each_step_waits_for_what_only_a_person_can_give() {
    let (world, design) = (writers(), format!("{FOLDER}/design.md"));
    let step = |line: &str| world.ralph(&format!("{line} --agent-cmd agent"));
    step("ship shop 'A till'").exits(1).says("Which currency?");
    step("plan shop").exits(2).says("1 open question");
    world.write(&design, &world.read(&design).replace("_(Open)_", "_Resolved:_ Yen"));
    step("design shop").exits(0).says("Next: ralph plan shop");
    assert!(world.prompt(1).contains("Yen") && world.read(&design).contains("Worked in."));
    step("plan shop").exits(0).says("Next: ralph run shop");
    step("plan shop").exits(2).says("overwrites nothing");
    step("run shop").exits(0);
    step("review").exits(1).says("Next: ralph address shop");
    world.ralph("merge").exits(1).says("a Critical finding is open");
    world.agent("echo '<notes>Fine.</notes>'; echo '<promise>ACCEPTED</promise>'");
    step("address -n 1").exits(1).says("cannot be accepted");
    world.agent("build; claim");
    step("address").exits(0);
    world.ralph("merge").exits(0).says("merged into main");
}

#[test]
fn a_review_without_findings_has_no_tasks_whatever_boxes_it_has() {
    let world = writers();
    std::fs::write(world.seen.join("good"), review("None.").replace("Met.", "- [ ] Left for later")).unwrap();
    world.ralph("ship shop 'A till' --yes --agent-cmd agent").exits(0);
    world.ralph("address").exits(0).says("Nothing to do");
    assert_eq!(world.states(), ["done", "done"]);
    world.ralph("merge").exits(0);
}

#[test]
fn a_cap_holds_over_all_the_steps_of_ship() {
    let world = writers();
    world.ralph("ship shop 'A till' --yes -n 2 --agent-cmd agent").exits(1).says("used up");
    assert_eq!(world.calls().len(), 4);
}

#[test]
fn a_document_that_stays_wrong_is_not_written() {
    let world = World::with(&[]);
    world
        .agent(&format!("echo '# Hello' > {FOLDER}/design.md"))
        .ralph("design shop idea --agent-cmd agent")
        .exits(1)
        .says("no \"Goal\" section");
    assert_eq!((world.calls().len(), world.repo.join(FOLDER).exists()), (4, false));
}

#[test]
fn an_edit_during_the_call_is_not_overwritten() {
    let world = writers();
    let step = world
        .agent(&format!("signal busy; until_ go; cp \"$SEEN/design\" {FOLDER}/design.md"))
        .spawn("design shop idea --agent-cmd agent");
    world.until("busy");
    world.write(&format!("{FOLDER}/design.md"), "Mine\n");
    world.signal("go");
    step.finish().exits(2).says("design-2.md");
    assert_eq!(
        (world.read(format!("{FOLDER}/design.md")), world.read(format!("{FOLDER}/design-2.md"))),
        ("Mine\n".to_owned(), DESIGN.to_owned())
    );
}

#[test]
fn a_prd_becomes_a_plan_and_a_pull_request() {
    let world = World::with(&[]);
    let prd = "# Shop\\n\\n### US-001: Till\\n\\n- [ ] Adds up\\n\\n### US-002: Cards\\n\\nDepends on: US-001\\n\\n- [ ] Takes cards\\n";
    world
        .agent(&format!("[ $ROLE = prd ] && {{ printf '{prd}' > tasks/prd-a-till.md; exit; }}; build; claim"))
        .ralph("prd 'A till' --yes --agent-cmd agent")
        .exits(0);
    assert_eq!(world.status()["tasks"][1]["depends_on"][0], "US-001");
    assert!(world.prompt(0).contains(world.ralph("guide prd").stdout.trim()));
    world.run("").exits(0);
    world.script(&world.bin.join("gh"), "echo \"$@\"; for last; do :; done; cat \"$last\"");
    world.git(&format!("init -q --bare '{}/remote.git'", world.home.display()));
    world.git(&format!("remote add origin '{}/remote.git'", world.home.display()));
    world
        .ralph("pr")
        .exits(0)
        .says("pr create --head ralph/shop --base main --title Shop")
        .says("test: `sh check.sh`, exit 0");
    assert!(world.git("ls-remote origin").contains("ralph/shop"));
}
