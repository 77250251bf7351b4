//! What the marks in boxes mean. Only a space and `x` mean the same everywhere, so a file's own legend goes first.

use std::ops::Range;

use super::scan::{Outline, TaskBox};
use crate::plan::{Mark, words};
use crate::text;

const VARYING: [char; 6] = ['-', '~', '!', '?', '/', '>'];
/// Longer lines are prose.
const MAX_LINE: usize = 400;

pub(super) struct Legend([Mark; VARYING.len()]);

impl Legend {
    /// Reads every line but those of a box that is work, and those in `notes`, which ralph itself writes.
    pub(super) fn read(path: &str, text: &str, outline: &Outline, notes: &[Range<usize>]) -> Self {
        let in_kiro = path.split(['/', '\\']).any(|folder| folder == ".kiro");
        let usual = |mark| match mark {
            '-' if !in_kiro => Mark::Skipped,
            '!' | '?' => Mark::Held,
            _ => Mark::Open,
        };
        let mut legend = Self(VARYING.map(usual));
        if !outline.boxes.iter().any(|found| VARYING.contains(&found.mark)) {
            return legend;
        }
        let titled = outline.headings.iter().filter(|heading| heading.starts_with(&["legend", "status legend"]));
        let listed: Vec<_> = titled.map(|heading| heading.body()).collect();
        let covers = |ranges: &[Range<usize>], at: usize| {
            ranges.get(ranges.partition_point(|range| range.end <= at)).is_some_and(|range| range.start <= at)
        };
        let items: Vec<_> =
            outline.boxes.iter().filter(|found| !found.nested).map(|found| found.span.clone()).collect();
        let mut said = [None; VARYING.len()];
        for (at, line) in text::lines(text).filter(|(_, line)| line.len() < MAX_LINE && line.contains('[')) {
            if !covers(notes, at) && (!covers(&items, at) || covers(&listed, at)) {
                for (mark, meaning) in definitions(line) {
                    VARYING.iter().position(|known| *known == mark).map(|index| said[index].get_or_insert(meaning));
                }
            }
        }
        for (meaning, said) in legend.0.iter_mut().zip(said) {
            // "Partly done" and "done, with a caveat" look alike, and to skip open work is the worse mistake.
            *meaning = said.filter(|said| *said != Mark::Done).unwrap_or(*meaning);
        }
        legend
    }

    pub(super) fn mark(&self, found: &TaskBox) -> Mark {
        match VARYING.iter().position(|mark| *mark == found.mark).map_or(Mark::Open, |index| self.0[index]) {
            _ if found.mark == 'x' => Mark::Done,
            Mark::Open if found.optional => Mark::Skipped,
            mark => mark,
        }
    }
}

/// The marks of `[x] done, [-] blocked` or `Done: [x], blocked: [-]`, with their meanings.
fn definitions(line: &str) -> Vec<(char, Mark)> {
    let is_box = |at: &usize| line.as_bytes().get(at + 2) == Some(&b']');
    let mut starts: Vec<_> = line.match_indices('[').map(|(at, _)| at).filter(is_box).collect();
    starts.dedup_by(|next, last| *next < *last + 3);
    let bounds = [0].into_iter().chain(starts.iter().map(|at| at + 3)).zip(starts.iter().copied().chain([line.len()]));
    let meanings: Vec<_> = bounds.map(|(from, to)| words::state_in(&line[from..to])).collect();
    let follow = meanings[0].is_none() || meanings[starts.len()].is_some();
    let pairs = starts.iter().zip(&meanings[usize::from(follow)..]);
    pairs.filter_map(|(at, meaning)| Some((char::from(line.as_bytes()[at + 1]), (*meaning)?))).collect()
}
