use super::*;
use crate::plan::convert;

const TARGETS: [Dialect; 3] = [Dialect::Json, Dialect::Yaml, Dialect::Stories];

fn converted(text: &str, to: Dialect) -> (Plan, Vec<String>) {
    let new = convert(&read(text), to).unwrap_or_else(|fault| panic!("{fault}: {text}"));
    (read(&new.text), new.losses)
}

#[test]
fn every_dialect_becomes_every_other() {
    let summary = |plan: &Plan| {
        let task =
            |task: &Task| (task.title.clone(), task.mark, task.depends_on.clone(), task.priority, task.gates.len());
        (plan.tasks.iter().map(task).collect::<Vec<_>>(), plan.branch.clone(), plan.gates.clone())
    };
    for (sample, to) in SAMPLES.into_iter().flat_map(|sample| TARGETS.map(|to| (sample, to))) {
        let text = tick(sample, 0, "Noted.");
        let (old, (new, _)) = (read(&text), converted(&text, to));
        assert_eq!((new.dialect, summary(&new)), (to, summary(&old)), "{sample}");
        assert!(old.tasks[0].criteria.iter().all(|criterion| new.tasks[0].criteria.contains(criterion)));
        assert_eq!(new.source().contains("Noted."), old.holds_notes(), "{sample}");
    }
}

#[test]
fn awkward_text_and_every_state_survive() {
    let text = r#"[{"id": "US-1", "title": ".env for C#", "status": "blocked", "criteria": ["no: yes # [x]"]},
        {"id": "US-2", "title": "null", "status": "skipped", "description": "- [ ] a\n### US-9: b"}]"#;
    for to in TARGETS {
        let (new, losses) = converted(text, to);
        assert_eq!((titles(&new), &*new.tasks[0].criteria[0]), (vec![".env for C#", "null"], "no: yes # [x]"));
        assert_eq!((new.tasks[0].mark, new.tasks[1].mark, losses), (Mark::Held, Mark::Skipped, vec![]));
    }
}

#[test]
fn what_has_no_field_goes_into_the_notes() {
    let (new, _) =
        converted("### US-1: A\nName: tea\n- [ ] Wraps on to\n  this line\n- [ ]* Optional\n", Dialect::Json);
    assert_eq!(new.tasks[0].criteria, ["Wraps on to this line"]);
    assert!(new.tasks[0].text.ends_with("notes: Name: tea\n- [ ]* Optional\n"), "{}", new.tasks[0].text);
    let (new, _) = converted(r#"[{"title": "A", "name": "tea", "notes": "Hot.", "tags": []}]"#, Dialect::Yaml);
    assert!(new.tasks[0].text.ends_with("notes: name: tea\nHot.\n"), "{}", new.tasks[0].text);
}

#[test]
fn what_is_lost_is_named() {
    let losses = |text, to| converted(text, to).1;
    assert_eq!(
        losses("// ours\n{\"owner\": \"me\", \"gates\": [\"make\"], \"tasks\": [{\"id\": \"a\"}]}", Dialect::Stories),
        ["the id a, which Markdown cannot hold; it is now US-001", "the key `owner`", "comments"]
    );
    assert_eq!(
        losses("## Shop\n- [ ] A\n  - [x] B\n## Appendix\n- [ ] C\n", Dialect::Json),
        [
            "line 5: a box in a section that lists no work",
            "the section \"Appendix\"",
            "the headings above the tasks: Shop",
            "which criteria of A are already ticked"
        ]
    );
    assert!(losses(PHASES, Dialect::Json)[0].contains("proves nothing"));
}

#[test]
fn a_plan_that_would_read_differently_is_refused() {
    assert!(convert(&read(r#"[{"title": "A", "criteria": ["Gate: `rm -r x`"]}]"#), Dialect::Stories).is_err());
}
