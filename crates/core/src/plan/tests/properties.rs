//! Each property is tried on every dialect.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

/// What a mutation puts in: the pieces that some reader gives a meaning to.
const PIECES: &[&str] = &[
    "",
    "\n",
    "\r",
    "\t",
    " ",
    "\u{a0}",
    "茶",
    "é",
    "-",
    "#",
    "*",
    "`",
    "|",
    ">",
    ":",
    ",",
    "\"",
    "{",
    "}",
    "[",
    "]",
    "0",
    "[ ]",
    "[x]",
    "[-]",
    "[✅]",
    "[]",
    "\n- [~] ",
    "\n  - [ ]* ",
    "\n### [ ] ",
    " [ ]\n",
    "\n## Task 1",
    "\n---\n",
    "\n```\n",
    "<!--",
    "-->",
    "\nLegend:\n",
    "[-] blocked",
    "\nStatus: [ ]",
    "\nDepends on: 1-2",
    "\n| a b | [ ] |\n",
    "\n**T1. ",
    " — **FIXED**",
    "\n> **Resolution:** ",
    "&a ",
    "*a",
    "<<: ",
    "null",
    "\"tasks\": {",
    "status: ",
];

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 300, ..Config::default() }
}

/// A plan whose tasks have these words and states, written without ralph's help.
fn written(dialect: Dialect, tasks: &[(String, bool)]) -> String {
    let task = |(n, (words, done)): (usize, &(String, bool))| {
        let x = if *done { 'x' } else { ' ' };
        match dialect {
            Dialect::Json => format!("  {{\"title\": \"T {words}\", /* false */ \"passes\" :{done}}},\n"),
            Dialect::Yaml => format!("  - title: \"T {words}\"\n    completed:  {done} # false\n"),
            Dialect::Stories => format!("### US-{n}: T {words}\n\n- [{x}] A\n  * [{x}] B\n\n```\n- [ ] C\n```\n"),
            Dialect::Checklist => format!("- [{x}] T {words}\n  - [{x}] Part `[ ]`\n"),
            Dialect::Phases => {
                format!("## Phase {n}: T {words}\n\n### Tasks\n\n1. [{x}] A\n\n### Observations\n\n- [ ] B\n\n")
            }
            Dialect::Findings if *done => {
                format!("**I{n}. T {words}** — **FIXED**\n\nWhy.\n\n> **Resolution:** Fixed.\n\n")
            }
            Dialect::Findings => format!("**I{n}. T {words}**\n\nWhy.\n\n"),
        }
    };
    let body: String = tasks.iter().enumerate().map(task).collect();
    match dialect {
        Dialect::Json => format!("[\n{body}]"),
        Dialect::Yaml => format!("tasks:\n{body}"),
        Dialect::Findings => format!("## Findings\n\n{body}"),
        _ => body,
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_tick_changes_only_its_own_bytes(
        tasks in prop::collection::vec(("(false|\\[ \\]|\\[x\\]|茶|é|a| |,|#){0,5}z", any::<bool>()), 1..6),
        at in any::<prop::sample::Index>(),
        ending in prop::sample::select(&["\n", "\r\n", "\r"][..]),
        encoding in prop::sample::select(&[Encoding::Utf8, Encoding::Utf8WithBom, Encoding::Utf16Le, Encoding::Utf16Be][..]),
        blank in 0..3usize,
    ) {
        let at = at.index(tasks.len());
        for dialect in SAMPLES.map(|sample| read(sample).dialect) {
            let [open, done] = [false, true].map(|done| {
                let mut tasks = tasks.clone();
                tasks[at].1 = done;
                encoding.encode(&("\n".repeat(blank) + &written(dialect, &tasks)).replace('\n', ending))
            });
            let plan = Plan::parse("plan", &open).unwrap();
            prop_assert_eq!((plan.dialect, plan.total()), (dialect, tasks.len()));
            let ticked = plan.tick(&[Landing::of(&plan.tasks[at], "")]).unwrap();
            prop_assert_eq!(ticked.bytes(), done);
            prop_assert_eq!(ticked.tasks[at].fingerprint(), plan.tasks[at].fingerprint());
            prop_assert_eq!(ticked.untick(&[&ticked.tasks[at]]).unwrap().bytes(), open);
        }
    }

    #[test]
    fn no_input_panics(edits in prop::collection::vec((any::<prop::sample::Index>(), 0..12usize, prop::sample::select(PIECES)), 1..8)) {
        for sample in SAMPLES.into_iter().chain(["", "| a b | [ ] |\n### C\nStatus: [ ]\n"]) {
            let mut text = sample.to_owned();
            for (place, length, new) in &edits {
                let at = text.floor_char_boundary(place.index(text.len() + 1));
                text.replace_range(at..text.floor_char_boundary(at + length), new);
            }
            let Ok(plan) = Plan::parse("plan", text.as_bytes()) else { continue };
            for task in plan.order() {
                let Ok(ticked) = plan.tick(&[Landing::of(task, "A note")]) else { continue };
                prop_assert_eq!(ticked.done(), plan.done() + 1);
                let _ = merge(Some(&plan), &plan, &ticked);
                let _ = ticked.untick(&ticked.tasks.iter().collect::<Vec<_>>());
            }
            let _ = [Dialect::Json, Dialect::Yaml, Dialect::Stories].map(|to| crate::plan::convert(&plan, to));
        }
    }

    #[test]
    fn no_bytes_panic(bytes in prop::collection::vec(any::<u8>(), 0..64)) {
        let _ = ["a.json", "a.yaml", "a.md"].map(|name| Plan::parse(name, &bytes));
    }
}
