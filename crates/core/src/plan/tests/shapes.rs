//! Plans as other tools and people lay them out.

use super::*;

/// Each task as its box and title. Every open task must also take a tick.
fn reading(text: &str) -> String {
    let plan = read(text);
    let task = |(at, task): (usize, &Task)| {
        if task.mark == Mark::Open {
            assert_eq!(read(&tick(text, at, "")).done(), plan.done() + 1, "{text}");
        }
        format!("[{}] {}", [' ', 'x', '!', '-'][task.mark as usize], task.title)
    };
    plan.tasks.iter().enumerate().map(task).collect::<Vec<_>>().join(" ")
}

fn needs(text: &str) -> Vec<Vec<usize>> {
    read(text).tasks.into_iter().map(|task| task.depends_on).collect()
}

#[test]
fn a_files_own_legend_says_what_a_mark_means() {
    for (legend, mark) in [
        ("", '-'),
        ("Stuck work is blocked: [-]", '!'),
        ("Key: `[ ]` to do, `[-]` in progress, `[x]` done", ' '),
        ("done = [x], on hold = [-]", '!'),
        ("# Finished - [x]\n# Blocked: [-]", '!'),
        ("Legend: [-] in progress", ' '),
        ("| `[-]` | Blocked |", '!'),
        ("## Legend\n- [-] Under way, in progress\n", ' '),
        ("**Legend:**\n- [ ] Not started\n- [-] Blocked\n", '!'),
        ("[-]: almost done", '-'),
    ] {
        assert_eq!(
            reading(&format!("{legend}\n## Work\n- [-] Mend blocked pipes\n")),
            format!("[{mark}] Mend blocked pipes"),
            "{legend}"
        );
    }
}

#[test]
fn boxes_are_found_wherever_people_put_them() {
    for text in [
        "- [ x] A\n- [  ] B\n",
        "- [✅] A\n- [WIP] B\n",
        "### [x] Task 1: A\nWords.\n### [ ] Task 2: B\n- [ ] Part\n",
        "## [ ] Shop\n### [X] A\n- [x] Part\n### [/] B\n",
        "### US-1: A [x]\n### US-2: B [ ]\n",
        "## Shop\n### A\n**Status:** [x] Done\n### B\n**Status:** [ ]\n",
        "| # | What | State |\n|-|-|-|\n| 1 | A | [x] |\n| 2 | B | [ ] |\n",
        "- `[ ]` Not started\n\n- `[x]` A\n- **[ ] B**\n",
        "# Deferred loading\n- [x] A\n- [ ] B\n##\u{a0}Out of\u{a0}scope\n- [ ] C\n",
        "---\nname: Shop\ntodos:\n  - id: a\n    content: A\n    status: completed\n  - id: b\n    content: B\n    status: pending\n---\n# Shop\nWords: many\n",
    ] {
        assert_eq!(reading(text), "[x] A [ ] B", "{text}");
    }
}

#[test]
fn stories_are_headed_in_many_ways() {
    for text in [
        "## Story 1-1: A\n- [x] a\n## Story 1-2: B\n- [ ] b\n",
        "## US001 - A\n- [x] a\n## US002 - B\n- [ ] b\n",
        "## Task A1. A\n- [x] a\n## Task-2: B\n- [ ] b\n",
        "## Back\n### Task 1: A\n- [x] a\n## Front\n### Task 1: B\n- [ ] b\n",
        "## Task 1: A\nStatus: done\n## Task 2: B\n- [ ] b\n## Task 2 notes\n## Milestone 1\n",
    ] {
        assert_eq!(reading(text), "[x] A [ ] B", "{text}");
    }
    assert!(faults("## Task 1: A\n- [ ] a\n## Task 1: B\n- [ ] b\n")[0].contains("twice"));
}

#[test]
fn doubtful_boxes_are_listed() {
    let plan = read("- [x] A\n- [o] B\n- [1] Footnote\n\n```\n- [ ] C\n");
    assert_eq!((plan.total(), plan.left_out.len()), (1, 2));
    assert!(read("- [ ] A\n- [-] B\n").warnings[0].message.contains("skipped"));
}

#[test]
fn tasks_are_found_in_maps_and_groups() {
    let (a, b) = (r#"{"title": "A", "done": true}"#, r#"{"title": "B", "done": false}"#);
    for shape in [
        r#"{"tasks": {"T1": $A, "T2": $B}}"#,
        r#"{"features": {"core": [$A], "extra": [$B]}}"#,
        r#"{"phases": {"one": {"tasks": [$A]}, "two": {"tasks": [$B]}}}"#,
        r#"{"features": ["fast"], "phases": [{"status": "open", "tasks": [$A, $B]}, {"name": "Later", "tasks": []}]}"#,
        r#"{"prd": {"phases": [{"epics": [{"stories": [$A]}, {"stories": [$B]}]}]}}"#,
        r#"{"master": {"tasks": [$A, $B]}, "other": {"tasks": [$B]}}"#,
        r#"{"stories": [$A, {"title": "B", "status": "todo", "tasks": [$A, $A]}]}"#,
        r#"[{"title": "A", "status": "Done (in May)"}, {"title": "B", "passes": "partial"}]"#,
    ] {
        assert_eq!(reading(&shape.replace("$A", a).replace("$B", b)), "[x] A [ ] B", "{shape}");
    }
    assert_eq!(reading(r#"[{"title": "A", "blocked": true}, {"title": "B", "skipped": true}]"#), "[!] A [-] B");
    assert_eq!(["must-have", "P2 (soon)", "-1", "odd"].map(words::priority), [Some(1.0), Some(2.0), Some(-1.0), None]);
}

#[test]
fn dependencies_are_read_as_people_write_them() {
    let tasks: String = (1..=4).map(|n| format!("## Task {n}: Part\n- [ ] Works\n")).collect();
    let last = |line: &str| needs(&format!("{tasks}{line}\n")).pop().unwrap();
    assert_eq!(last("Depends on: Tasks 1-3"), [0, 1, 2]);
    assert_eq!(last("**Dependencies:** Task 1 and 3 (the schema)"), [0, 2]);
    for prose in ["Depends on: Phases 1 and 2", "Blocked by: a key from the bank", "Dependencies: tea 2, milk"] {
        assert!(last(prose).is_empty() && !read(&format!("{tasks}{prose}")).warnings.is_empty(), "{prose}");
    }
    assert!(faults(&format!("{tasks}Depends on: Task 9"))[0].contains("not in the plan"));
    assert_eq!(needs("- [ ] A\n  - Depends on: 2\n- [ ] B\n"), [vec![1], vec![]]);
    assert_eq!(needs(&format!("{PHASES}Dependencies: none\n")), [vec![], vec![0]]);
    let json = r#"[{"id": 1, "done": true, "dependsOn": [99]}, {"id": 2, "dependencies": ["1.2", "serde"]}, {"id": 3, "deps": "1, 2"}]"#;
    assert_eq!(needs(json), [vec![], vec![0], vec![0, 1]]);
}

#[test]
fn the_marks_of_pasting_are_named() {
    for (name, text, cause) in [
        ("a.json", "```json\n[{\"id\": 1}]\n```\n", "line 1 is a Markdown fence"),
        ("a.yaml", "tasks:\n\t- title: a\n\t  done: no\n", "line 2 is indented with a tab"),
        ("a.yaml", "name:\u{a0}a\ntasks:\n- title: a\n", "line 1 has a no-break space"),
    ] {
        let fault = Plan::parse(name, text.as_bytes()).unwrap_err().remove(0);
        assert!(fault.help.as_ref().is_some_and(|help| help.starts_with(cause)), "{fault:?}");
    }
}
