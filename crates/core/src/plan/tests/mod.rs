mod convert;
mod findings;
mod properties;
mod shapes;

use super::*;
use crate::gate::Origin;

const JSON: &str = r#"// ours
{"project": "shop", "branchName": "ralph/shop", "userStories": [
  {"id": "US-1", "title": "Caf\u00e9", "acceptanceCriteria": ["Says \"hi\""], "priority": 2, "passes": false, "dependsOn": ["US-2"]},
  {"id": "US-2", "title": "Two", "passes" :false,},
]}"#;
const YAML: &str =
    "# Sprint\ntasks:\n  - title: Über   # easy\n    completed: false\n  - {title: Two, completed: false}\n";
const STORIES: &str = "# PRD\n\n**Branch:** `ralph/shop`\n\n### US-1: One\n\nGate: `make one`\n\n- [ ] A\n  - [ ] B\n\n```\n- [?] quoted\n### US-9: Quoted\n```\n\n### US-2: Two\n\nDepends on: US-1\n\n* [ ] C\n";
const CHECKLIST: &str = "# Plan\n\n## Project Overview\n\nTeapots.\n\n## Quality Checks\n\n- `npm run lint`\n- No `any` types\n\n```sh\n# all\nnpm test\n```\n\n## Tasks\n\n- [ ] One\n  - [ ] Part\n1. [ ] Two\n";
const PHASES: &str = "# Shop\n\n> **Status:** Not started\n> **Current phase:** Phase 0\n\n## Phase 0: Stock\n\n### Tasks\n\n- [ ] **0.1** Write\n- [ ] **0.2** Build + test gate: `make test`\n\n### Observations\n\n(To be filled)\n\n---\n\n## Phase 1: Till\n\n- [ ] **1.1** Write\n";
const REVIEW: &str = "# Review\n\n## Findings\n\n### Critical\n\n**C1. Pennies**\n\nFile: `till.rs:1`\n\n```\n**C9. Quoted**\n```\n\n### Important\n\n**I1. Stock**\n\n## Design Compliance Checklist\n\n- [ ] Not a task\n";
const SAMPLES: [&str; 6] = [JSON, YAML, STORIES, CHECKLIST, PHASES, REVIEW];

fn read(text: &str) -> Plan {
    Plan::parse("plan.txt", text.as_bytes()).unwrap()
}

fn tick(text: &str, at: usize, notes: &str) -> String {
    let plan = read(text);
    plan.tick(&[Landing::of(&plan.tasks[at], notes)])
        .unwrap_or_else(|fault| panic!("{fault}: {}", plan.source()))
        .source()
        .to_owned()
}

fn titles(plan: &Plan) -> Vec<&str> {
    plan.tasks.iter().map(|task| task.title.as_str()).collect()
}

fn faults(text: &str) -> Vec<String> {
    Plan::parse("plan.txt", text.as_bytes()).unwrap_err().into_iter().map(|fault| fault.message).collect()
}

#[test]
fn content_decides_the_dialect() {
    let dialects =
        [Dialect::Json, Dialect::Yaml, Dialect::Stories, Dialect::Checklist, Dialect::Phases, Dialect::Findings];
    for name in ["plan.md", "plan.yaml", "plan.json"] {
        assert_eq!(SAMPLES.map(|text| Plan::parse(name, text.as_bytes()).unwrap().dialect), dialects, "{name}");
    }
    assert!(SAMPLES.iter().all(|text| read(text).tasks.len() == 2));
}

#[test]
fn a_task_is_given_as_it_reads() {
    let plan = read(JSON);
    assert_eq!(
        plan.tasks[0].text,
        "id: US-1\ntitle: Café\nacceptanceCriteria:\n  - Says \"hi\"\npriority: 2\ndependsOn:\n  - US-2\n"
    );
    assert_eq!(
        plan.order().iter().map(|task| plan.subject(task)).collect::<Vec<_>>(),
        ["feat: US-2 - Two", "feat: US-1 - Café"]
    );
}

#[test]
fn markdown_gives_its_branch_overview_gates_and_dependencies() {
    let commands = |gates: &[Gate]| gates.iter().map(|gate| (gate.command.clone(), gate.origin)).collect::<Vec<_>>();
    let (stories, checklist, phases) = (read(STORIES), read(CHECKLIST), read(PHASES));
    assert_eq!((stories.branch.as_deref(), &stories.tasks[1].depends_on), (Some("ralph/shop"), &vec![0]));
    assert_eq!(commands(&stories.tasks[0].gates), [("make one".into(), Origin::Task)]);
    assert_eq!(commands(&checklist.gates), [("npm run lint".into(), Origin::Plan), ("npm test".into(), Origin::Plan)]);
    assert_eq!(checklist.overview, "Teapots.");
    assert_eq!(
        (commands(&phases.tasks[0].gates), &phases.tasks[1].depends_on),
        (vec![("make test".into(), Origin::Phase)], &vec![0])
    );
}

#[test]
fn landing_a_phase_fills_its_observations_and_the_status_lines() {
    let first = tick(PHASES, 0, &crate::notes::inert("Grams.\n## Phase 7: No\n- [ ] No\nGate: `rm`\n```"));
    assert!(first.contains("> **Status:** In progress\n> **Current phase:** Phase 1\n"));
    assert!(first.contains("### Observations\n\nGrams.\n\\## Phase 7: No\n- \\[ ] No\nGate: `rm`\n\\```\n\n---\n"));
    let second = tick(&first, 1, "Rounds up.");
    assert!(
        second.contains("**Status:** Complete")
            && second.ends_with("- [x] **1.1** Write\n\n### Observations\n\nRounds up.\n")
    );
}

#[test]
fn a_tick_is_in_the_files_own_words() {
    for (before, after) in [
        (
            r#"[{"name": "a", "status": "todo"}, {"name": "b", "status": "completed"}]"#,
            r#"[{"name": "a", "status": "completed"}, {"name": "b", "status": "completed"}]"#,
        ),
        (
            r#"[{"name": "a"}, {"name": "b", "passed": true}]"#,
            r#"[{"passed": true, "name": "a"}, {"name": "b", "passed": true}]"#,
        ),
        (
            "[{\r\n\t\"id\": 1,\r\n\t\"name\": \"a\"\r\n}]",
            "[{\r\n\t\"id\": 1,\r\n\t\"passes\": true,\r\n\t\"name\": \"a\"\r\n}]",
        ),
        (
            r#"[{"name": "a", "status": "active", "passes": false}, {"name": "b", "status": "active", "passes": true}]"#,
            r#"[{"name": "a", "status": "active", "passes": true}, {"name": "b", "status": "active", "passes": true}]"#,
        ),
        ("tasks:\n- title: a\n  Done: No\n", "tasks:\n- title: a\n  Done: Yes\n"),
        ("tasks:\n- title: a\n  status: 'TODO'\n", "tasks:\n- title: a\n  status: 'DONE'\n"),
        ("tasks:\n- title: a\n  completed:\n- title: b\n", "tasks:\n- title: a\n  completed: true\n- title: b\n"),
        ("tasks:\n- title: a\n", "tasks:\n- completed: true\n  title: a\n"),
        (
            "base: &b {done: false}\ntasks:\n- title: a\n  <<: *b\n- title: b\n  <<: *b\n",
            "base: &b {done: false}\ntasks:\n- done: true\n  title: a\n  <<: *b\n- title: b\n  <<: *b\n",
        ),
        ("[] a\n[ ] b", "[x] a\n[ ] b"),
        ("- [~] a\n  - [ ]* optional\n", "- [x] a\n  - [ ]* optional\n"),
    ] {
        assert_eq!(tick(before, 0, ""), after);
    }
}

#[test]
fn a_tick_that_would_change_another_task_is_refused() {
    let plan = read("tasks:\n- {title: a, done: &no false}\n- {title: b, done: *no}\n");
    assert!(plan.tick(&[Landing::of(&plan.tasks[0], "")]).is_err());
}

#[test]
fn boxes_that_are_not_work_are_left_out_and_listed() {
    let plan = read(
        "- [x] Parent\n  - [ ] Open child\n- [ ] None\n- [!] Held\n- [-] Skipped\n- [x](link)\n<!--\n- [ ] Hidden\n-->\n## Out of scope\n- [ ] Aside\n",
    );
    assert_eq!(plan.tasks.iter().map(|task| task.mark).collect::<Vec<_>>(), [Mark::Open, Mark::Held, Mark::Skipped]);
    assert_eq!((plan.left_out.len(), plan.total(), plan.order().len()), (2, 2, 1));
}

#[test]
fn made_up_ids_come_from_the_text() {
    let ids = |text| read(text).tasks.into_iter().map(|task| task.id).collect::<Vec<_>>();
    let (before, after) =
        (ids("- [ ] Sell ../tea\n- [ ] 茶\n- [ ] 茶\n"), ids("- [ ] New\n- [x] Sell ../tea\n- [ ] 茶\n- [ ] 茶\n"));
    assert_eq!(before, after[1..]);
    assert!(before[0].starts_with("sell-tea-") && before[2] == format!("{}-2", before[1]));
    assert_eq!(ids("- [ ] T001 [P] One\n- [ ] T001a Two\n"), ["T001", "T001a"]);
}

#[test]
fn groups_and_an_execution_order_are_dependencies() {
    let needs = |text: &str| read(text).tasks.into_iter().map(|task| task.depends_on).collect::<Vec<_>>();
    let groups =
        "tasks:\n- {title: a, parallel_group: 2}\n- {title: b, parallel_group: 1}\n- {title: c, parallel_group: 1}\n";
    assert_eq!(needs(groups), [vec![1, 2], vec![], vec![]]);
    let stories: String = (1..=4).map(|n| format!("### US-{n}: Part\n- [ ] Works\n")).collect();
    assert_eq!(
        needs(&format!("{stories}## Execution Order\n1. US-1\n2. US-2 and US-3 (parallel)\n3. US-4\n")),
        [vec![], vec![0], vec![0], vec![1, 2]]
    );
    assert_eq!(
        needs(&format!("{stories}## Execution Order\n- US-1 → US-2\n- US-4 after US-3\n")),
        [vec![], vec![0], vec![], vec![2]]
    );
}

#[test]
fn every_fault_is_reported_at_once() {
    let plan = r#"[{"id": "A", "deps": ["B"]}, {"id": "B", "deps": ["A", "Z"]}, {"id": "C"}, {"id": "C"}]"#;
    assert_eq!(
        faults(plan),
        [
            "the id C is used twice",
            "B depends on Z, which is not in the plan",
            "these tasks wait for each other: A → B → A"
        ]
    );
    assert!(faults(r#"[{"id": "A", "status": "so-so"}]"#)[0].contains("cannot tell"));
    assert!(faults("### US-1: One\n- [ ] a\n### US-2: Two\n- b\n")[0].contains("US-2 has no box"));
    assert!(
        ["", "# Notes\n```\n- [ ] a\n```", "{}", "[]"].iter().all(|text| faults(text) == ["the plan has no tasks"])
    );
}

#[test]
fn input_beyond_the_limits_is_refused() {
    let aliases: String = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1)).collect();
    assert!(faults(&format!("tasks:\n- title: a\na0: &a0 [x]\n{aliases}"))[0].contains("aliases expand"));
    assert!(faults(&format!("{{\"a\": {}{}}}", "[".repeat(70), "]".repeat(70)))[0].contains("nested"));
    assert!(faults(&"- [ ] a\n".repeat(MAX_TASKS + 1))[0].contains("20000"));
    assert!(faults(&" ".repeat(MAX_BYTES + 1))[0].contains("16 MB"));
    assert!(faults(&"- [ ] a\n".repeat(500_001))[0].contains("boxes"));
    assert!(faults(&format!("[{{}}{}]", ",1".repeat(100_000)))[0].contains("100000 items"));
    assert!(faults(&(0..70).map(|depth| "  ".repeat(depth) + "- [ ] a\n").collect::<String>())[0].contains("nested"));
    let groups: String = (0..2100).map(|n| format!("- {{title: t{n}, parallel_group: {}}}\n", n % 2)).collect();
    assert!(faults(&groups)[0].contains("dependencies"));
    let anchors: String = (0..60).map(|n| format!("&a{n} [")).collect();
    assert!(
        faults(&format!("tasks:\n- title: a\nb: {anchors}{}{}", "x,".repeat(9000), "]".repeat(60)))[0]
            .contains("expand")
    );
}

#[test]
fn a_stale_copy_reopens_nothing_but_an_untick_does() {
    let merged = |base, user, tip| merge(Some(&read(base)), &read(user), &read(tip)).unwrap().source().to_owned();
    assert_eq!(
        merged("- [ ] A\n- [ ] B\n", "- [ ] New\n- [ ] A\n- [ ] B2\n", "- [x] A\n- [x] B\n"),
        "- [ ] New\n- [x] A\n- [ ] B2\n"
    );
    assert_eq!(merged("- [x] A\n- [ ] B\n", "- [ ] A\n- [ ] B\n", "- [x] A\n- [x] B\n"), "- [ ] A\n- [x] B\n");
    let landed = tick(PHASES, 0, "Grams.");
    assert_eq!(merged(PHASES, &PHASES.replace("Till", "Cash"), &landed), landed.replace("Till", "Cash"));
}
