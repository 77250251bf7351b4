//! The decision table, as far as it can be read before the gates run. The first row that fits decides.

use super::{Proposal, Setback};
use crate::agent::{AgentError, ErrorClass};
use crate::message::{Message, Promise};
use crate::plan::Severity;
use crate::text;

/// What ralph found when an attempt's call had ended.
#[derive(Debug, Default)]
pub struct Findings {
    pub message: Message,
    pub error: Option<AgentError>,
    /// ralph ended the call because the run is stopping.
    pub cancelled: bool,
    /// ralph ended the call at a time limit.
    pub timed_out: bool,
    /// The files are as the attempt was given them.
    pub unchanged: bool,
    /// The files are as they are on the branch.
    pub empty: bool,
    pub protected: Vec<String>,
    pub with_markers: Vec<String>,
    pub forbidden: Vec<String>,
    /// The task is a review finding.
    pub severity: Option<Severity>,
    /// Why the change does not carry its own proof.
    pub doubt: Option<String>,
    pub code: String,
}

#[derive(Debug, PartialEq)]
pub enum Outcome {
    NotJudged(Option<AgentError>),
    Blocked { question: String },
    Failed(Setback),
    ToGates(Proposal),
}

pub fn decide(found: Findings) -> Outcome {
    let class = found.error.as_ref().map(|error| error.class);
    let ended_well = class.is_none() && !found.timed_out;
    let claimed = ended_well && found.message.promise == Some(Promise::Complete);
    let accepts =
        ended_well && found.empty && found.severity.is_some() && found.message.promise == Some(Promise::Accepted);
    let words = found.message.words();
    match class {
        _ if found.cancelled => Outcome::NotJudged(None),
        Some(class) if class.is_beyond_the_task() => Outcome::NotJudged(found.error),
        Some(ErrorClass::ContextTooLong) => Outcome::Failed(Setback::ContextTooLong),
        _ if found.message.promise == Some(Promise::Blocked) => {
            let question = Some(words).filter(|words| !words.is_empty()).or(found.message.notes);
            Outcome::Blocked { question: question.unwrap_or_else(|| "the agent gave no reason".to_owned()) }
        }
        Some(_) if found.unchanged && found.protected.is_empty() => Outcome::NotJudged(found.error),
        _ if !found.protected.is_empty() => Outcome::Failed(Setback::Protected { paths: found.protected }),
        _ if !found.forbidden.is_empty() => Outcome::Failed(Setback::Forbidden { faults: found.forbidden }),
        _ if accepts && found.severity == Some(Severity::Critical) => Outcome::Failed(Setback::CriticalAccepted),
        _ if found.empty && !claimed && !accepts => Outcome::Failed(Setback::Nothing { message: words }),
        _ if !found.with_markers.is_empty() => Outcome::Failed(Setback::Markers { files: found.with_markers }),
        _ => {
            let unclaimed = match () {
                _ if claimed => None,
                _ if found.timed_out => Some("the call timed out"),
                _ if class.is_some() => Some("the call failed"),
                _ => Some("the agent did not claim to be finished"),
            };
            let doubt = match (unclaimed, found.doubt) {
                (Some(unclaimed), Some(doubt)) => Some(format!("{unclaimed}; {doubt}")),
                (unclaimed, doubt) => doubt.or(unclaimed.map(str::to_owned)),
            };
            let summary =
                if found.message.notes.is_some() { String::new() } else { text::tail(&words, 600).into_owned() };
            Outcome::ToGates(Proposal { code: found.code, doubt: doubt.filter(|_| !accepts), summary, accepts })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLAIM: &str = "<promise>COMPLETE</promise>";

    fn found(message: &str, error: Option<ErrorClass>) -> Findings {
        Findings {
            message: Message::parse(message),
            error: error.map(|class| AgentError::new(class, "")),
            ..Findings::default()
        }
    }

    fn needs_verifier(found: Findings) -> bool {
        match decide(found) {
            Outcome::ToGates(proposal) => proposal.doubt.is_some(),
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn only_a_clean_claim_with_its_own_proof_skips_the_verifier() {
        assert!(!needs_verifier(found(CLAIM, None)));
        assert!(needs_verifier(found("That should do it", None)));
        assert!(needs_verifier(found(CLAIM, Some(ErrorClass::Other))));
        assert!(needs_verifier(Findings { timed_out: true, ..found(CLAIM, None) }));
        assert!(needs_verifier(Findings {
            empty: true,
            doubt: Some("it changes nothing".into()),
            ..found(CLAIM, None)
        }));
    }

    #[test]
    fn an_error_is_judged_only_if_it_is_the_agents_own_and_left_a_change() {
        assert!(matches!(decide(found(CLAIM, Some(ErrorClass::UsageLimit))), Outcome::NotJudged(Some(_))));
        assert!(matches!(
            decide(Findings { unchanged: true, ..found("", Some(ErrorClass::Other)) }),
            Outcome::NotJudged(Some(_))
        ));
        assert_eq!(
            decide(Findings { unchanged: true, ..found("", Some(ErrorClass::ContextTooLong)) }),
            Outcome::Failed(Setback::ContextTooLong)
        );
    }
}
