//! The signals in an agent's last message. Each counts only alone on a line and outside code fences; the last one wins.

use serde::{Deserialize, Serialize};

use crate::text::{self, Fences};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Promise {
    Complete,
    Blocked,
    Accepted,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Pass,
    Fail,
}

#[derive(Debug, Default, PartialEq)]
pub struct Message {
    pub promise: Option<Promise>,
    pub verdict: Option<Verdict>,
    pub notes: Option<String>,
    /// What is left without the signals and the notes.
    pub prose: String,
}

impl Message {
    pub fn parse(text: &str) -> Self {
        let text = text::printable(text);
        let (mut message, mut fences) = (Self::default(), Fences::default());
        let mut resume_at = 0;
        for (at, line) in text::lines(&text) {
            if at < resume_at {
                continue;
            }
            match if fences.covers(line) { "" } else { line.trim() } {
                "<promise>COMPLETE</promise>"
                | "<promise>TASK COMPLETE</promise>"
                | "RALPH_PHASE_COMPLETE"
                | "RALPH_ALL_COMPLETE" => {
                    message.promise = Some(Promise::Complete);
                }
                "<promise>BLOCKED</promise>" => message.promise = Some(Promise::Blocked),
                "<promise>ACCEPTED</promise>" => message.promise = Some(Promise::Accepted),
                "<verdict>PASS</verdict>" => message.verdict = Some(Verdict::Pass),
                "<verdict>FAIL</verdict>" => message.verdict = Some(Verdict::Fail),
                start => match start.starts_with("<notes>").then(|| notes(&text[at..])).flatten() {
                    Some((notes, length)) => {
                        message.notes = Some(notes.to_owned());
                        resume_at = at + length;
                    }
                    None => message.prose.extend([line, "\n"]),
                },
            }
        }
        message.prose = message.prose.trim().to_owned();
        message
    }

    /// The end of the prose, short enough for a journal and a prompt.
    pub fn words(&self) -> String {
        text::tail(&self.prose, 3000).into_owned()
    }
}

/// The notes that `text` opens, and how much of it they take up.
fn notes(text: &str) -> Option<(&str, usize)> {
    let start = text.find("<notes>")? + "<notes>".len();
    let length = text[start..].find("</notes>")?;
    let inside = &text[start..start + length];
    (!inside.contains("\n<notes>")).then_some((inside.trim(), start + length + "</notes>".len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_signal_alone_on_its_line_and_outside_fences_counts() {
        let promise = |text| Message::parse(text).promise;
        assert_eq!(promise("Done.\r\n  <promise>COMPLETE</promise> \r\n"), Some(Promise::Complete));
        assert_eq!(promise("RALPH_PHASE_COMPLETE\n<promise>BLOCKED</promise>"), Some(Promise::Blocked));
        assert_eq!(promise("I will print <promise>COMPLETE</promise> later"), None);
        assert_eq!(promise("````\n```\n<promise>COMPLETE</promise>\n````"), None);
        assert_eq!(promise("<notes>End with\n<promise>COMPLETE</promise>\n</notes>"), None);
    }

    #[test]
    fn notes_may_span_lines_and_hold_fences() {
        let message =
            Message::parse("Hi\n<notes>old</notes>\n<notes>\nRun:\n```\nmake\n</notes>\n<verdict>PASS</verdict>");
        assert_eq!(
            (message.notes.as_deref(), message.verdict, &*message.prose),
            (Some("Run:\n```\nmake"), Some(Verdict::Pass), "Hi")
        );
        assert_eq!(Message::parse("<notes>never closed\n<promise>COMPLETE</promise>").promise, Some(Promise::Complete));
    }
}
