//! The documents around a run, and what each must hold. A document with faults goes back to its writer.

use std::ops::Range;

use crate::agent::Role;
use crate::plan::markdown::findings;
use crate::plan::markdown::scan::{Heading, Outline};
use crate::plan::{Dialect, Mark, Plan, Severity, Task};
use crate::text::{self, same_key};

/// "About ten", with room for the gate.
const MOST_TASKS: usize = 13;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// The questions to ask before a PRD is written.
    Questions,
    Prd,
    Design,
    Plan,
    Review,
    /// A plan in JSON, from prose or from the text of a task.
    Tasks,
    /// The code's patterns, for the project's spec.
    Patterns,
}

impl Kind {
    pub fn role(self) -> Role {
        match self {
            Self::Questions | Self::Prd => Role::Prd,
            Self::Design | Self::Patterns => Role::Design,
            Self::Plan | Self::Tasks => Role::Plan,
            Self::Review => Role::Review,
        }
    }

    /// The name of its guide among the templates.
    pub fn guide(self) -> &'static str {
        match self {
            Self::Questions => "guide-questions.md",
            Self::Prd => "guide-prd.md",
            Self::Design => "guide-design.md",
            Self::Plan => "guide-plan.md",
            Self::Review => "guide-review.md",
            Self::Tasks => "guide-tasks.md",
            Self::Patterns => "guide-patterns.md",
        }
    }
}

fn missing(outline: &Outline, fields: &[&str], sections: &[&str]) -> Vec<String> {
    let has_field =
        |label: &str| outline.fields.iter().any(|field| same_key(field.label, label) && !field.value.is_empty());
    let has_section = |title: &str| section(outline, title).is_some();
    let fields = fields
        .iter()
        .filter(|label| !has_field(label) && !has_section(label))
        .map(|label| format!("It has no `{label}:` line."));
    fields
        .chain(
            sections.iter().filter(|title| !has_section(title)).map(|title| format!("It has no \"{title}\" section.")),
        )
        .collect()
}

fn section<'o, 't>(outline: &'o Outline<'t>, title: &str) -> Option<&'o Heading<'t>> {
    outline.headings.iter().find(|heading| heading.starts_with(&[&title.to_lowercase()]))
}

#[derive(Debug, Clone, PartialEq)]
pub struct Question {
    pub number: u32,
    pub text: String,
    pub answer: Option<String>,
    /// Of `_(Open)_`.
    mark: Option<Range<usize>>,
}

/// The numbered Open Questions of a design. One is open until it has an answer, whatever its mark says.
pub fn questions(design: &str) -> Vec<Question> {
    let outline = Outline::of(design);
    let Some(body) = section(&outline, "Open Questions").map(Heading::body) else { return Vec::new() };
    let start = regex!(r"(?m)^ ?(?:#+ |\*\*)?Q?(\d+)[.)]");
    let starts: Vec<_> = start
        .captures_iter(&design[body.clone()])
        .filter_map(|found| Some((found.get(0)?.range(), found[1].parse().ok()?)))
        .collect();
    let question = |(at, (start, number)): (usize, &(Range<usize>, u32))| {
        let range = body.start + start.end..starts.get(at + 1).map_or(body.end, |(next, _)| body.start + next.start);
        let item = &design[range.clone()];
        let open = regex!(r"(?i)[_*]*\(open\)[_*]*").find(item);
        let resolved = regex!(r"(?i)[_*]*\b_?(resolved|answer)[_*]*:[_*]*").find(item);
        let end = open.iter().chain(&resolved).map(|found| found.start()).min().unwrap_or(item.len());
        let answer = resolved.map(|found| text::one_line(&item[found.end()..])).filter(|answer| !answer.is_empty());
        let mark = open.map(|found| range.start + found.start()..range.start + found.end());
        Question { number: *number, text: text::one_line(&item[..end]).replace("**", ""), answer, mark }
    };
    starts.iter().enumerate().map(question).collect()
}

/// The design with these answers recorded, by the questions' numbers.
pub fn record_answers(design: &str, answers: &[(u32, String)]) -> String {
    let answer = |question: Question| {
        let (_, answer) = answers.iter().find(|(number, _)| *number == question.number)?;
        Some((question.mark?, format!("_Resolved:_ {}", text::one_line(answer))))
    };
    text::splice(design, questions(design).into_iter().filter_map(answer).collect())
}

/// `earlier` is the version that the agent was given to revise.
pub fn check_design(design: &str, earlier: &str) -> Vec<String> {
    let sections = ["Goal", "Current State", "Interaction with Existing Code", "Files Changed", "Open Questions"];
    let outline = Outline::of(design);
    let mut faults = missing(&outline, &["Status", "Date"], &sections);
    if outline.headings.iter().filter(|heading| heading.level > 1).count() <= sections.len() && faults.is_empty() {
        faults.push("It has no section with the design itself.".to_owned());
    }
    let now = questions(design);
    let unmarked = now.iter().filter(|question| question.answer.is_none() && question.mark.is_none());
    faults.extend(unmarked.map(|question| {
        format!("Open question {} has neither `_(Open)_` nor `_Resolved:_` and an answer.", question.number)
    }));
    for answer in questions(earlier).into_iter().filter_map(|question| question.answer) {
        if !now.iter().any(|question| question.answer.as_ref().is_some_and(|kept| kept.contains(&answer))) {
            faults.push(format!(
                "The answer \"{answer}\" is a person's, and must stay word for word after `_Resolved:_`."
            ));
        }
    }
    faults
}

/// The faults of a revision that drops lines which a person added to the version that was `written`. Answers are checked apart.
pub fn lost_lines(written: &str, edited: &str, revised: &str) -> Vec<String> {
    let questions = section(&Outline::of(edited), "Open Questions").map(Heading::body).unwrap_or_default();
    let (written, revised) = (text::one_line(written), text::one_line(revised));
    let lines = text::lines(edited)
        .filter(|(at, _)| !questions.contains(at) && !written.is_empty())
        .map(|(_, line)| text::one_line(line));
    lines
        .filter(|line| !written.contains(line) && !revised.contains(line))
        .map(|line| format!("This line is a person's, and must stay word for word: {line}"))
        .collect()
}

fn read_plan(path: &str, text: &str) -> Result<Plan, Vec<String>> {
    let describe = |fault: crate::Fault| match &fault.span {
        Some(span) => format!("Line {}: {fault}.", text::line_number(text, span.start)),
        None => format!("{fault}."),
    };
    Plan::parse(path, text.as_bytes()).map_err(|faults| faults.into_iter().map(describe).collect())
}

pub fn check_plan(text: &str, has_design: bool) -> Vec<String> {
    let outline = Outline::of(text);
    let sections = ["Files Changed Summary", "Design Decisions"];
    let mut faults = missing(&outline, &["Status", "Current phase"], &sections[..if has_design { 1 } else { 2 }]);
    let plan = match read_plan("plan.md", text) {
        Ok(plan) if plan.dialect == Dialect::Phases => plan,
        Ok(_) => {
            return [faults, vec!["It has no `## Phase N: Title` sections with Tasks and Observations.".to_owned()]]
                .concat();
        }
        Err(more) => return [faults, more].concat(),
    };
    for phase in &plan.tasks {
        let name = phase.id.replace("phase-", "Phase ");
        faults.extend(
            missing(&Outline::of(&phase.text), &["Goal"], &["Observations"])
                .iter()
                .map(|fault| fault.replacen("It", &name, 1)),
        );
        let numbered = phase.criteria.iter().filter(|task| regex!(r"^\*\*\w+\.\d+").is_match(task)).count();
        let last = phase.criteria.last().map(|task| task.to_lowercase()).unwrap_or_default();
        let rules = [
            (numbered == 0, "has no tasks numbered like `**1.2**`"),
            (numbered > MOST_TASKS, "has too many tasks for one context; split it"),
            (!last.contains("gate"), "does not end with a `Build + test gate:` task"),
            (phase.mark != Mark::Open, "is ticked already"),
        ];
        faults.extend(rules.iter().filter(|(is_broken, _)| *is_broken).map(|(_, fault)| format!("{name} {fault}.")));
    }
    if plan.tasks.last().is_some_and(|last| !last.title.to_lowercase().contains("verif")) {
        faults.push("Its last phase is not a final verification.".to_owned());
    }
    faults
}

/// The plan that a PRD or a list of tasks holds, if each task can be checked.
pub fn check_tasks(path: &str, text: &str) -> Result<Plan, Vec<String>> {
    let plan = read_plan(path, text)?;
    let vague = plan.tasks.iter().filter(|task| task.criteria.is_empty() && task.mark == Mark::Open);
    let mut faults: Vec<_> = vague.map(|task| format!("{} has no acceptance criteria.", task.label())).collect();
    if path.ends_with(".md") && plan.dialect != Dialect::Stories {
        faults.push("It has no stories headed like `### US-001: Title`, with boxes as their criteria.".to_owned());
    }
    if faults.is_empty() { Ok(plan) } else { Err(faults) }
}

/// The findings of a review, which may be none.
pub fn findings(review: &str) -> Vec<Task> {
    findings::read(review, &Outline::of(review)).unwrap_or_default()
}

pub fn open_critical(review: &str) -> Vec<Task> {
    findings(review)
        .into_iter()
        .filter(|finding| finding.severity == Some(Severity::Critical) && finding.mark == Mark::Open)
        .collect()
}

/// The last commit that a review covers.
pub fn reviewed_commit(review: &str) -> Option<&str> {
    Some(regex!(r"\b[0-9a-f]{7,}`?\.\.\.?`?([0-9a-f]{7,})\b").captures(review)?.get(1)?.as_str())
}

pub fn check_review(review: &str) -> Vec<String> {
    let outline = Outline::of(review);
    let sections = ["Summary", "Findings", "Design Compliance Checklist", "Test Coverage Assessment"];
    let mut faults = missing(&outline, &["Reviewer", "Date", "Verdict"], &sections);
    if !outline.fields.iter().any(|field| regex!(r"(?i)^(commits?|range)\b").is_match(field.label)) {
        faults.push("It has no `Commit range:` line.".to_owned());
    }
    let found = findings(review);
    for (title, severity) in
        [("Critical", Severity::Critical), ("Important", Severity::Important), ("Trivial", Severity::Trivial)]
    {
        let body = section(&outline, title).map(Heading::body).unwrap_or_default();
        let inside: Vec<_> = found.iter().filter(|finding| body.contains(&finding.span.start)).collect();
        let says_none = regex!(r"(?i)\A\W*(_?none\b|_?no\b|nothing\b|n/a|\z)").is_match(&review[body]);
        if inside.is_empty() && !says_none {
            faults.push(format!(
                "What is under {title} is not titled like `**{}1. Title**`. Write `None.` if there is nothing.",
                &title[..1]
            ));
        }
        let misplaced = inside.iter().filter(|finding| finding.severity != Some(severity));
        faults.extend(
            misplaced
                .map(|finding| format!("{} is under {title}, so its id must start with {}.", finding.id, &title[..1])),
        );
    }
    for (at, finding) in found.iter().enumerate() {
        let rules = [
            (found[..at].iter().any(|earlier| earlier.id == finding.id), "is used twice"),
            (
                !regex!(r"(?i)\S:\d+|\blines? \d+|#L\d+").is_match(&finding.text),
                "names no file and line, such as `src/a.rs:12`",
            ),
            (finding.mark == Mark::Done, "is marked as resolved; list only what is still wrong"),
        ];
        faults.extend(
            rules.iter().filter(|(is_broken, _)| *is_broken).map(|(_, fault)| format!("{} {fault}.", finding.id)),
        );
    }
    faults
}

#[cfg(test)]
mod tests {
    use super::*;

    const DESIGN: &str = "## Open Questions\r\n\r\n1. Which currency?\r\n   _(Open)_\r\n2. **Tax?** _Resolved:_ None at all.\r\n3. Tips? _(Open)_ Answer: no\r\n";

    #[test]
    fn a_question_is_open_until_it_has_an_answer() {
        let answers = |design: &str| {
            questions(design).into_iter().map(|question| question.answer.unwrap_or_default()).collect::<Vec<_>>()
        };
        assert_eq!(answers(DESIGN), ["", "None at all.", "no"]);
        assert_eq!(record_answers(DESIGN, &[(1, "Yen".to_owned())]), DESIGN.replacen("_(Open)_", "_Resolved:_ Yen", 1));
    }

    #[test]
    fn a_revised_design_keeps_every_answer() {
        let faults = check_design(&DESIGN.replace("None at all", "Some"), DESIGN);
        assert!(
            faults.iter().any(|fault| fault.contains("\"None at all.\" is a person's"))
                && faults.iter().any(|fault| fault.contains("\"Goal\""))
        );
    }

    #[test]
    fn a_finding_that_ralph_could_not_read_is_a_fault() {
        let faults = check_review("## Findings\n### Critical\n1. The till loses pennies\n### Trivial\n**C1. Names**\n");
        for fault in ["under Critical is not titled", "C1 is under Trivial", "C1 names no file and line"] {
            assert!(faults.iter().any(|found| found.contains(fault)), "{fault} is not in {faults:?}");
        }
    }
}
