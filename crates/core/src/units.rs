//! Amounts as people write and read them.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A length of time, written `90` (seconds), `20m`, `1h30m` or `2d`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(extend("type" = ["string", "number"]))]
pub struct Time(#[schemars(with = "String")] pub Duration);

impl FromStr for Time {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
        let with_units = || {
            let span: jiff::Span = text.trim().to_lowercase().parse().ok()?;
            span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
        };
        let duration =
            text.trim().parse().map_or_else(|_| with_units(), |seconds| Duration::try_from_secs_f64(seconds).ok());
        let duration = duration.filter(|duration| *duration <= YEAR);
        duration.map(Self).ok_or_else(|| format!("`{text}` is not a time of up to a year, such as 90s, 20m or 1h30m"))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.as_secs() {
            0..10 => write!(f, "{:.1}s", self.0.as_secs_f64()),
            seconds @ 10..60 => write!(f, "{seconds}s"),
            seconds @ 60..3600 => write!(f, "{}m{:02}s", seconds / 60, seconds % 60),
            seconds => write!(f, "{}h{:02}m", seconds / 3600, seconds / 60 % 60),
        }
    }
}

impl Time {
    pub fn from_millis(millis: u64) -> Self {
        Self(Duration::from_millis(millis))
    }
}

impl From<Time> for String {
    fn from(time: Time) -> Self {
        time.0.as_secs_f64().to_string()
    }
}

/// An amount of money above zero, written `5` or `$2.50`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(extend("type" = ["string", "number"]))]
pub struct Dollars(pub f64);

impl FromStr for Dollars {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let amount =
            text.trim().trim_start_matches('$').parse().ok().filter(|amount: &f64| amount.is_finite() && *amount > 0.0);
        amount.map(Self).ok_or_else(|| format!("`{text}` is not an amount above zero, such as 5 or 2.50"))
    }
}

impl fmt::Display for Dollars {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 > 0.0 && self.0 < 0.005 { f.write_str("<$0.01") } else { write!(f, "${:.2}", self.0) }
    }
}

impl From<Dollars> for String {
    fn from(dollars: Dollars) -> Self {
        dollars.0.to_string()
    }
}

/// A number of tokens, written `500000`, `500k` or `2M`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(extend("type" = ["string", "integer"]))]
pub struct Tokens(pub u64);

impl FromStr for Tokens {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let plain = text.trim().to_lowercase().replace('_', "");
        let scaled = [("k", 1e3), ("m", 1e6), ("", 1.0)]
            .into_iter()
            .find_map(|(suffix, scale)| Some(plain.strip_suffix(suffix)?.parse::<f64>().ok()? * scale));
        let number = scaled.filter(|number| number.is_finite() && *number >= 1.0);
        number
            .map(|number| Self(number as u64))
            .ok_or_else(|| format!("`{text}` is not a number of tokens, such as 500k or 2M"))
    }
}

impl fmt::Display for Tokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            0..10_000 => write!(f, "{} tokens", self.0),
            10_000..1_000_000 => write!(f, "{}k tokens", self.0 / 1000),
            _ => write!(f, "{:.1}M tokens", self.0 as f64 / 1e6),
        }
    }
}

impl From<Tokens> for String {
    fn from(tokens: Tokens) -> Self {
        tokens.0.to_string()
    }
}

macro_rules! parsed_from_string {
    ($($unit:ty),*) => {$(
        impl TryFrom<String> for $unit {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                text.parse()
            }
        }
    )*};
}
parsed_from_string!(Time, Dollars, Tokens);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_are_read_as_people_write_them() {
        for (text, seconds) in [("90", 90.0), ("0.5", 0.5), ("1h30m", 5400.0), ("2d", 172_800.0), ("20 min", 1200.0)] {
            assert_eq!(text.parse::<Time>().unwrap().0.as_secs_f64(), seconds);
        }
        assert!(["-1", "soon", "nan", "1e30", "-5m"].iter().all(|text| text.parse::<Time>().is_err()));
        assert_eq!("$2.50".parse(), Ok(Dollars(2.5)));
        assert!(["0", "inf", "2,50"].iter().all(|text| text.parse::<Dollars>().is_err()));
        assert_eq!("1.5M".parse(), Ok(Tokens(1_500_000)));
    }
}
