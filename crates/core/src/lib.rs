//! Everything that ralph knows and decides, with no I/O and no clock.

/// A regular expression, compiled at its first use.
macro_rules! regex {
    ($pattern:expr) => {{
        static REGEX: std::sync::LazyLock<regex_lite::Regex> =
            std::sync::LazyLock::new(|| regex_lite::Regex::new($pattern).expect("the pattern is valid"));
        &*REGEX
    }};
}

pub mod agent;
pub mod config;
mod doc;
pub mod document;
mod fault;
pub mod gate;
pub mod guard;
pub mod message;
pub mod notes;
pub mod paths;
pub mod plan;
pub mod prompt;
pub mod proof;
pub mod run;
pub mod schema;
pub mod stack;
pub mod text;
pub mod units;

pub use fault::Fault;
