//! Whether an agent can be called now, going by its latest errors.

use std::time::Duration;

use jiff::Timestamp;

use super::Ending;
use crate::agent::{AgentError, ErrorClass};
use crate::config::Settings;

const LONGEST_OUTAGE: Duration = Duration::from_hours(1);
const ERRORS_RUNNING: u32 = 3;

/// An agent's trouble. A call that goes well ends it.
#[derive(Debug, Clone)]
pub(super) struct Trouble {
    pub error: AgentError,
    pub until: Timestamp,
    since: Timestamp,
    errors: u32,
    /// The errors of other classes since a call last went well, so that classes that take turns are bounded too.
    others: Vec<(ErrorClass, Timestamp, u32)>,
}

impl Trouble {
    pub fn after(earlier: Option<Trouble>, error: AgentError, now: Timestamp, settings: &Settings) -> Self {
        let mut others = earlier.as_ref().map(|earlier| earlier.others.clone()).unwrap_or_default();
        let earlier = earlier.and_then(|earlier| {
            if earlier.error.class == error.class {
                return Some(earlier);
            }
            // A limit may last for hours, after which an earlier outage says nothing.
            others.push((earlier.error.class, earlier.since, earlier.errors));
            others.retain(|(class, ..)| *class != ErrorClass::Outage || error.class != ErrorClass::UsageLimit);
            let (_, since, errors) = others.remove(others.iter().position(|(class, ..)| *class == error.class)?);
            Some(Self { since, errors, ..earlier })
        });
        // Calls that were in flight together met the same trouble once.
        let errors = earlier
            .as_ref()
            .map_or(1, |earlier| earlier.errors + u32::from(earlier.until <= now || error.class == ErrorClass::Other));
        let backoff = |least: Duration, most: Duration| {
            let first = settings.retry_delay().max(least);
            first.saturating_mul(1 << (errors - 1).min(16)).min(most.max(first))
        };
        let later = |pause: Duration| now.checked_add(pause).unwrap_or(Timestamp::MAX);
        let until = match (error.class, error.resets_at.filter(|reset| *reset > now)) {
            (ErrorClass::UsageLimit, Some(reset)) => {
                later(now.duration_until(reset).unsigned_abs() + Duration::from_secs(1))
            }
            (ErrorClass::UsageLimit, None) => later(backoff(Duration::from_secs(1), Duration::from_mins(15))),
            (ErrorClass::Outage, _) => later(backoff(Duration::from_millis(100), Duration::from_mins(5))),
            _ => later(settings.retry_delay()),
        };
        let since = earlier.as_ref().map_or(now, |earlier| earlier.since);
        Self { error, until: earlier.map_or(until, |earlier| until.max(earlier.until)), since, errors, others }
    }

    /// How the run ends if it has only this agent to wait for. `None` while waiting is worth it.
    pub fn hopeless(&self, agent: &str, settings: &Settings) -> Option<Ending> {
        let length = self.since.duration_until(self.until).unsigned_abs();
        let failed = Ending::Agent { agent: agent.to_owned(), error: self.error.clone() };
        match self.error.class {
            ErrorClass::UsageLimit => (length > settings.max_wait())
                .then(|| Ending::LimitTooLong { agent: agent.to_owned(), until: self.until }),
            ErrorClass::Outage => (length > LONGEST_OUTAGE).then_some(failed),
            _ => (self.errors >= ERRORS_RUNNING).then_some(failed),
        }
    }

    /// Whether the agent is not to be called at `now`.
    pub fn holds(&self, now: Timestamp) -> bool {
        now < self.until || self.error.class == ErrorClass::Other && self.errors >= ERRORS_RUNNING
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_of_classes_that_take_turns_are_bounded() {
        use ErrorClass::*;
        for classes in [[Other, Outage], [Other, UsageLimit], [Outage, UsageLimit]] {
            let (settings, mut trouble) = (Settings::default(), None::<Trouble>);
            let ends = classes.iter().cycle().take(500).any(|class| {
                let now = trouble.as_ref().map_or(Timestamp::UNIX_EPOCH, |trouble| trouble.until);
                let next = Trouble::after(trouble.take(), AgentError::new(*class, ""), now, &settings);
                trouble.insert(next).hopeless("agent", &settings).is_some()
            });
            assert!(ends, "{classes:?}");
        }
    }
}
