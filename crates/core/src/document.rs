//! The documents around a run, and what each must hold. A document with faults goes back to its writer.

use std::ops::Range;

use crate::agent::Role;
use crate::plan::markdown::findings;
use crate::plan::markdown::scan::{Heading, Outline};
use crate::plan::{Dialect, Mark, Plan, Severity, Task};
use crate::text;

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

fn missing(text: &str, fields: &[&str], sections: &[&str]) -> Vec<String> {
    let (outline, lower) = (Outline::of(text), text.to_lowercase());
    let has_section = |title: &str| section(&outline, title).is_some();
    // On a line of its own, beside others, or in a table.
    let has_field = |label: &str| {
        lower
            .match_indices(&label.to_lowercase())
            .any(|(at, label)| regex!(r"\A[\w ]{0,12}[*_ ]*[:|][*_ ]*[^\s*_|]").is_match(&lower[at + label.len()..]))
    };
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

/// The document's own title is no section, whatever it starts with.
fn section<'o, 't>(outline: &'o Outline<'t>, title: &str) -> Option<&'o Heading<'t>> {
    let (title, has_title) = (title.to_lowercase(), outline.headings.first().is_some_and(|first| first.level == 1));
    outline.headings.iter().skip(has_title.into()).find(|heading| heading.starts_with(&[&title, &format!("{title}s")]))
}

#[derive(Debug, Clone, PartialEq)]
pub struct Question {
    pub number: u32,
    pub text: String,
    pub answer: Option<String>,
    /// Of `_(Open)_`.
    mark: Option<Range<usize>>,
}

fn questions_part(design: &str) -> Range<usize> {
    section(&Outline::of(design), "Open Questions").map(Heading::body).unwrap_or_default()
}

/// The Open Questions of a design. One is open until it has an answer, whatever its mark says.
pub fn questions(design: &str) -> Vec<Question> {
    let (body, open) = (questions_part(design), regex!(r"(?i)[_*]*\(open\)[_*]*"));
    let resolved = regex!(r"(?im)[_*]*\b_?resolved[_*]*:[_*]*|(?:^|\)[_*]*|\?)[ \t>-]*[_*]*answer[_*]*:[_*]*");
    // Where each starts, and where its words do.
    let (mut starts, mut style, mut has_mark) = (Vec::new(), None, true);
    for (at, line) in text::lines(&design[body.clone()]).map(|(at, line)| (body.start + at, line)) {
        let numbered = regex!(r"^(\s*(?:[-*] +)?(?:#+ +)?(?:\*\*)?Q?)\d+[.):]").captures(line);
        // Numbers in another style than the first are a question's options.
        let is_next = numbered.as_ref().is_some_and(|found| *style.get_or_insert(found[1].to_owned()) == found[1]);
        if is_next || has_mark && open.is_match(line) {
            starts.push((at, at + numbered.map_or(0, |found| found[0].len())));
            has_mark = false;
        }
        has_mark |= open.is_match(line) || resolved.is_match(line);
    }
    let question = |(at, (_, start)): (usize, &(usize, usize))| {
        let item = &design[*start..starts.get(at + 1).map_or(body.end, |(next, _)| *next)];
        let (open, resolved) = (open.find(item), resolved.find(item));
        let paragraph =
            |text: &str| text::one_line(regex!(r"\n\s*\n|\n---").split(text.trim_start()).next().unwrap_or_default());
        let answer = resolved.map(|found| paragraph(&item[found.end()..])).filter(|answer| !answer.is_empty());
        let end = open.iter().chain(&resolved).map(|found| found.start()).min().unwrap_or(item.len());
        let words = [&item[..end], &item[open.map_or(end, |found| found.end())..]]
            .map(text::one_line)
            .into_iter()
            .find(|words| !words.is_empty());
        let mark = open.map(|found| start + found.start()..start + found.end());
        Question {
            number: at as u32 + 1,
            text: words.unwrap_or_default().replace("**", "").trim().to_owned(),
            answer,
            mark,
        }
    };
    starts.iter().enumerate().map(question).collect()
}

/// Whether the Open Questions read differently in two versions.
pub fn questions_differ(design: &str, earlier: &str) -> bool {
    let words = |design: &str| text::one_line(&design[questions_part(design)]);
    !questions(design).is_empty() && words(design) != words(earlier)
}

/// The design with these answers recorded, by the questions' numbers.
pub fn record_answers(design: &str, answers: &[(u32, String)]) -> String {
    let answer = |question: Question| {
        let (_, answer) = answers.iter().find(|(number, _)| *number == question.number)?;
        Some((question.mark?, format!("_Resolved:_ {}", text::one_line(answer))))
    };
    text::splice(design, questions(design).into_iter().filter_map(answer).collect())
}

/// `edited` is the version that the agent was given to revise, and `written` the one that an agent last wrote, if any.
pub fn check_design(design: &str, edited: &str, written: &str) -> Vec<String> {
    let sections = ["Goal", "Current State", "Interaction with Existing Code", "Files Changed", "Open Questions"];
    let mut faults = missing(design, &["Status", "Date"], &sections);
    if Outline::of(design).headings.iter().filter(|heading| heading.level > 1).count() <= sections.len()
        && faults.is_empty()
    {
        faults.push("It has no section with the design itself.".to_owned());
    }
    let now = questions(design);
    let unmarked = now.iter().filter(|question| question.answer.is_none() && question.mark.is_none());
    faults.extend(unmarked.map(|question| {
        format!("Open question {} has neither `_(Open)_` nor `_Resolved:_` and an answer.", question.number)
    }));
    for answer in questions(edited).into_iter().filter_map(|question| question.answer) {
        if !now.iter().any(|question| question.answer.as_ref().is_some_and(|kept| kept.contains(&answer))) {
            faults.push(format!(
                "The answer \"{answer}\" is a person's, and must stay word for word after `_Resolved:_`."
            ));
        }
    }
    let (part, [written, revised]) =
        (questions_part(edited), [written, design].map(|text| text::one_line(&text.replace("**", ""))));
    let lines = text::lines(edited)
        .filter(|(at, line)| !part.contains(at) && !regex!(r"(?i)^\W*(status|date)\W*:").is_match(line));
    let said = lines
        .map(|(_, line)| text::one_line(&line.replace("**", "")))
        .chain(questions(edited).into_iter().map(|question| question.text));
    let lost = said.filter(|words| !written.contains(words) && !revised.contains(words));
    faults.extend(lost.map(|words| format!("This is a person's, and must stay word for word: {words}")));
    faults
}

fn read_plan(path: &str, text: &str) -> Result<Plan, Vec<String>> {
    let describe = |fault: crate::Fault| match &fault.span {
        Some(span) => format!("Line {}: {fault}.", text::line_number(text, span.start)),
        None => format!("{fault}."),
    };
    Plan::parse(path, text.as_bytes()).map_err(|faults| faults.into_iter().map(describe).collect())
}

pub fn check_plan(text: &str, has_design: bool) -> Vec<String> {
    let sections = ["Files Changed Summary", "Design Decisions"];
    let mut faults = missing(text, &["Status", "Current phase"], &sections[..if has_design { 1 } else { 2 }]);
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
            missing(&phase.text, &["Goal"], &["Observations"]).iter().map(|fault| fault.replacen("It", &name, 1)),
        );
        let numbered = phase.criteria.iter().filter(|task| regex!(r"^\*\*\w+\.\d+").is_match(task)).count();
        let last = phase.criteria.last().map(|task| task.to_lowercase()).unwrap_or_default();
        let rules = [
            (numbered == 0, "has no tasks numbered like `**1.2**`"),
            (numbered > MOST_TASKS, "has too many tasks for one context; split it"),
            (!regex!(r"gate|\b(run|build)\b.*\btest").is_match(&last), "does not end with a `Build + test gate:` task"),
            (phase.mark != Mark::Open, "is ticked already"),
        ];
        faults.extend(rules.iter().filter(|(is_broken, _)| *is_broken).map(|(_, fault)| format!("{name} {fault}.")));
    }
    if plan.tasks.last().is_some_and(|last| !regex!("(?i)verif|validat|final").is_match(&last.title)) {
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

/// The labels of the Critical findings that are open. Text under Critical that cannot be read counts as one.
pub fn open_critical(review: &str) -> Vec<String> {
    let found = findings(review);
    let open =
        found.iter().filter(|finding| finding.severity == Some(Severity::Critical) && finding.mark == Mark::Open);
    open.map(Task::label)
        .chain(
            is_unreadable(review, "Critical", &found).then(|| "one that is not titled like `**C1. Title**`".to_owned()),
        )
        .collect()
}

fn is_unreadable(review: &str, severity: &str, found: &[Task]) -> bool {
    let body = section(&Outline::of(review), severity).map(Heading::body).unwrap_or_default();
    let says_none =
        regex!(r"(?i)\A[\W_]*(([a-z]+ ){0,3}(none|no|nothing)(\b|_)|n/a|\z)").is_match(&review[body.clone()]);
    !found.iter().any(|finding| body.contains(&finding.span.start))
        && (!says_none || regex!(r"\b[CIT]\d+[.:)]").is_match(&review[body]))
}

pub fn check_review(review: &str) -> Vec<String> {
    let sections = ["Summary", "Findings", "Design Compliance Checklist", "Test Coverage Assessment"];
    let mut faults = missing(review, &["Reviewer", "Date", "Verdict"], &sections);
    if missing(review, &["Commit", "Range"], &[]).len() == 2 {
        faults.push("It has no `Commit range:` line.".to_owned());
    }
    let (outline, found) = (Outline::of(review), findings(review));
    for (title, severity) in
        [("Critical", Severity::Critical), ("Important", Severity::Important), ("Trivial", Severity::Trivial)]
    {
        let (body, letter) = (section(&outline, title).map(Heading::body).unwrap_or_default(), &title[..1]);
        if is_unreadable(review, title, &found) {
            faults.push(format!(
                "What is under {title} is not titled like `**{letter}1. Title**`. Write `None.` if there is nothing."
            ));
        }
        let misplaced =
            found.iter().filter(|finding| body.contains(&finding.span.start) && finding.severity != Some(severity));
        faults.extend(
            misplaced.map(|finding| format!("{} is under {title}, so its id must start with {letter}.", finding.id)),
        );
    }
    for (at, finding) in found.iter().enumerate() {
        // What is missing has a file, but no line.
        let has_place = regex!(r"(?i)\S:\d+|\blines?\W{1,5}\d+|#L\d+|\bfiles?\W{0,2}:.*\b(missing|new|none)\b")
            .is_match(&finding.text);
        let rules = [
            (found[..at].iter().any(|earlier| earlier.id == finding.id), "is used twice"),
            (!has_place, "names no file and line, such as `src/a.rs:12`"),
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
    fn a_mark_of_open_counts_however_the_question_is_written() {
        for item in [
            "- **Q1.** Tax? _(Open)_",
            "  1. Tax? _(Open)_\n     Recommended answer: no",
            "### 1. Tax?\n\n1. Yes\n2. No\n\n(open)",
            "Tax? _(Open)_",
        ] {
            let found = questions(&format!("## Open Questions\n\n{item}\n"));
            assert!(found.len() == 1 && found[0].answer.is_none() && found[0].text.starts_with("Tax?"), "{found:?}");
        }
        assert_eq!(questions("## Open Questions\n1. Tax? _Resolved:_ No.\n\n---\n")[0].answer.as_deref(), Some("No."));
    }

    #[test]
    fn a_revised_design_keeps_what_a_person_added() {
        let edited = format!("My own line\n{DESIGN}4. And VAT? _(Open)_\n");
        let faults = check_design(DESIGN, &edited, DESIGN).join("\n");
        assert!(
            faults.contains("word for word: My own line") && faults.contains("word for word: And VAT?"),
            "{faults}"
        );
    }

    #[test]
    fn critical_text_that_cannot_be_read_is_open() {
        assert_eq!(open_critical("## Critical\n\n**C1. Pennies**\n"), ["C1: Pennies"]);
        assert_eq!(open_critical("## Findings\n### Critical\n- C1. There is no check\n").len(), 1);
        assert!(
            open_critical("# Critical CSS\n## Findings\n### Critical\nThere are no critical findings.\n").is_empty()
        );
    }

    #[test]
    fn a_revised_design_keeps_every_answer() {
        let faults = check_design(&DESIGN.replace("None at all", "Some"), DESIGN, DESIGN);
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
