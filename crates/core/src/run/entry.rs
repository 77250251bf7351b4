//! One line of the journal: `type`, `at`, and then the event's own fields.
//!
//! serde's own tagging would copy each line into a tree before reading it, which takes most of the time of `ralph status`.

use std::fmt;

use jiff::Timestamp;
use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{self, DeserializeSeed, EnumAccess, IgnoredAny, MapAccess, VariantAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::Event;

#[derive(Debug, Clone)]
pub struct Entry {
    pub event: Event,
    pub at: Timestamp,
}

impl Serialize for Entry {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (kind, fields) = match serde_json::to_value(&self.event).map_err(serde::ser::Error::custom)? {
            Value::Object(tagged) => {
                tagged.into_iter().next().map(|(kind, fields)| (kind.into(), fields)).unwrap_or_default()
            }
            kind => (kind, Value::Null),
        };
        let first = [("type", &kind), ("at", &self.at.to_string().into())];
        serializer.collect_map(
            first.into_iter().chain(fields.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))),
        )
    }
}

impl<'de> Deserialize<'de> for Entry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Line)
    }
}

struct Line;

impl<'de> Visitor<'de> for Line {
    type Value = Entry;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an event")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Entry, A::Error> {
        let Some(("type", kind)) = fields.next_entry::<&str, _>()? else {
            return Err(de::Error::missing_field("type"));
        };
        let Some(("at", at)) = fields.next_entry::<&str, _>()? else { return Err(de::Error::missing_field("at")) };
        Ok(Entry { event: Event::deserialize(de::value::EnumAccessDeserializer::new(Rest { kind, fields }))?, at })
    }
}

/// What is left of a line, as the variant that `kind` names.
struct Rest<'de, A> {
    kind: &'de str,
    fields: A,
}

impl<'de, A: MapAccess<'de>> EnumAccess<'de> for Rest<'de, A> {
    type Error = A::Error;
    type Variant = Self;

    fn variant_seed<V: DeserializeSeed<'de>>(self, seed: V) -> Result<(V::Value, Self), A::Error> {
        Ok((seed.deserialize(StrDeserializer::new(self.kind))?, self))
    }
}

impl<'de, A: MapAccess<'de>> VariantAccess<'de> for Rest<'de, A> {
    type Error = A::Error;

    fn unit_variant(self) -> Result<(), A::Error> {
        IgnoredAny.visit_map(self.fields).map(drop)
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<T::Value, A::Error> {
        seed.deserialize(MapAccessDeserializer::new(self.fields))
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, A::Error> {
        visitor.visit_map(self.fields)
    }

    fn struct_variant<V: Visitor<'de>>(self, _: &'static [&'static str], visitor: V) -> Result<V::Value, A::Error> {
        visitor.visit_map(self.fields)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The file is the demo's journal as format 1 was written. It is never to be made again.
    #[test]
    fn a_journal_of_format_1_opens_whole() {
        let mut state = crate::run::State::default();
        for entry in include_str!("format-1.jsonl").lines().map(|line| serde_json::from_str::<Entry>(line).unwrap()) {
            state.apply(entry.at, &entry.event);
        }
        assert_eq!(
            (state.has_completed(), state.calls, state.tallies["US-002"].attempts, state.start.base.as_deref()),
            (true, 5, 2, Some("main"))
        );
    }

    #[test]
    fn each_shape_of_event_reads_back() {
        let shapes = [
            r#""paused","at":"2027-01-01T00:00:00Z""#,
            r#""checkout_seen","at":"2027-01-01T00:00:00Z","head":"main","files":{}"#,
            r#""call_ended","at":"2027-01-01T00:00:00Z","slot":0,"millis":1,"tokens":2"#,
        ];
        for line in shapes.map(|rest| format!("{{\"type\":{rest}}}")) {
            assert_eq!(serde_json::to_string(&serde_json::from_str::<Entry>(&line).unwrap()).unwrap(), line);
        }
    }
}
