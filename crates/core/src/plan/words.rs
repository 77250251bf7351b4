//! The words that plans use for a task's state and priority, in any dialect.

use super::Mark;
use crate::text::same_key;

const STATES: &[(Mark, &str)] = &[
    (
        Mark::Done,
        "done completed complete passed passing pass passes closed finished implemented verified resolved merged \
         shipped fixed delivered",
    ),
    (
        Mark::Open,
        "pending todo open active notstarted unstarted inprogress doing started ready new planned proposed backlog \
         queued draft review inreview needsreview needsrework readyforreview testing running failed failing fail incomplete \
         notimplemented notdone partial wip",
    ),
    (Mark::Held, "blocked onhold waiting paused"),
    (Mark::Skipped, "cancelled canceled skipped skip deferred wontdo wontfix dropped obsolete superseded"),
];

/// What a status such as `in_progress`, `✅` or `Done (2 May)` stands for.
pub(super) fn state(status: &str) -> Option<Mark> {
    let said = status.split(['(', ':', ',', '—']).next()?.split(" - ").next()?;
    let word = said.trim_matches(|c: char| !c.is_alphanumeric()).replace(['\'', '’', '\u{a0}'], "");
    if word.is_empty() {
        return said.contains(['✅', '✔', '✓']).then_some(Mark::Done);
    }
    STATES.iter().find(|(_, words)| words.split(' ').any(|known| same_key(known, &word))).map(|(mark, _)| *mark)
}

/// The first state that a phrase such as "means on hold" names.
pub(super) fn state_in(phrase: &str) -> Option<Mark> {
    let words: Vec<_> =
        phrase.split(|c: char| !c.is_alphabetic() && c != '\'').filter(|word| !word.is_empty()).take(8).collect();
    (0..words.len())
        .find_map(|at| words.get(at..at + 2).and_then(|two| state(&two.concat())).or_else(|| state(words[at])))
}

/// Lower goes first. Only the first word counts, as in `must-have` or `P1 (high)`.
pub(super) fn priority(said: &str) -> Option<f64> {
    let number =
        |word: &str| word.trim_start_matches(['p', 'P']).parse().ok().filter(|number: &f64| number.is_finite());
    number(said).or_else(|| {
        let word = said.split(|c: char| !c.is_alphanumeric()).find(|word| !word.is_empty())?;
        match word.to_ascii_lowercase().as_str() {
            "critical" | "highest" | "urgent" | "blocker" => Some(0.0),
            "high" | "must" => Some(1.0),
            "medium" | "normal" | "should" => Some(2.0),
            "low" | "could" => Some(3.0),
            "lowest" => Some(4.0),
            _ => number(word),
        }
    })
}
