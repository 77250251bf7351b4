//! Reads typed values from a tree as people write them: keys in any spelling, a lone value for a list, an empty value
//! for an unset one. An unknown key is a warning.

use std::cell::RefCell;
use std::fmt::Display;

use serde::de::value::MapDeserializer;
use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, Error, IntoDeserializer, SeqAccess, Visitor};

use super::{Node, Value};
use crate::Fault;
use crate::text::{closest, same_key};

/// The value, and a warning for each key that was not understood.
pub fn deserialize<T: DeserializeOwned>(node: &Node) -> Result<(T, Vec<Fault>), Fault> {
    let warnings = RefCell::default();
    let value = T::deserialize(Reader { node, warnings: &warnings })?;
    Ok((value, warnings.into_inner()))
}

impl Error for Fault {
    fn custom<T: Display>(message: T) -> Self {
        Fault::new(message.to_string())
    }
}

#[derive(Clone, Copy)]
struct Reader<'r> {
    node: &'r Node<'r>,
    warnings: &'r RefCell<Vec<Fault>>,
}

impl<'r> Reader<'r> {
    fn of(self, node: &'r Node<'r>) -> Self {
        Self { node, ..self }
    }

    fn expected(self, what: &str) -> Fault {
        Fault::at(self.node.span.clone(), format!("expected {what} here"))
    }

    fn locate<T>(self, result: Result<T, Fault>) -> Result<T, Fault> {
        result.map_err(|fault| Fault { span: fault.span.or(Some(self.node.span.clone())), ..fault })
    }

    fn number<T: std::str::FromStr>(self, what: &str) -> Result<T, Fault> {
        self.node.text().and_then(|text| text.parse().ok()).ok_or_else(|| self.expected(what))
    }

    fn require_map(self) -> Result<(), Fault> {
        match self.node.value {
            Value::Map(_) | Value::Null => Ok(()),
            _ => Err(self.expected("`key: value` pairs")),
        }
    }
}

/// Points at the item even when it is refused after it has been read.
struct Items<I>(I);

impl<'de, 'r, I: Iterator<Item = Reader<'r>>> SeqAccess<'de> for Items<I> {
    type Error = Fault;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Fault> {
        self.0.next().map(|item| item.locate(seed.deserialize(item))).transpose()
    }
}

impl IntoDeserializer<'_, Fault> for Reader<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for Reader<'_> {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        self.locate(match &self.node.value {
            Value::Scalar(text) => visitor.visit_str(text),
            Value::Null => visitor.visit_str(""),
            Value::List(_) => Err(self.expected("one value, not a list,")),
            Value::Map(_) => Err(self.expected("text").help("put it in quotes if it contains `: `")),
        })
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_bool(self.node.flag().ok_or_else(|| self.expected("true or false"))?)
    }

    fn deserialize_u32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        self.deserialize_u64(visitor)
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        self.locate(visitor.visit_u64(self.number("a whole number")?))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match &self.node.value {
            Value::Scalar(_) | Value::Null if self.node.text().is_none() => visitor.visit_none(),
            _ => self.locate(visitor.visit_some(self)),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Fault> {
        self.locate(visitor.visit_newtype_struct(self))
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_seq(Items(self.node.items().iter().map(|item| self.of(item))))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        self.require_map()?;
        let pairs = self.node.entries().iter().map(|entry| (&*entry.key, self.of(&entry.node)));
        self.locate(visitor.visit_map(MapDeserializer::new(pairs)))
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, fields: &[&str], visitor: V) -> Result<V::Value, Fault> {
        self.require_map()?;
        let mut pairs = Vec::new();
        for entry in self.node.entries() {
            let fault = |message| Fault::at(entry.key_span.clone(), message);
            match fields.iter().find(|field| same_key(field, &entry.key)) {
                Some(field) if pairs.iter().any(|(taken, _)| taken == field) => {
                    return Err(fault(format!("`{field}` is set twice")).help("remove one of them"));
                }
                Some(_) if matches!(entry.node.value, Value::Null) => {}
                Some(field) => pairs.push((*field, self.of(&entry.node))),
                None => self.warnings.borrow_mut().push(
                    fault(format!("unknown key `{}` is ignored", entry.key))
                        .suggest(closest(&entry.key, fields.iter().copied())),
                ),
            }
        }
        self.locate(visitor.visit_map(MapDeserializer::new(pairs.into_iter())))
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, variants: &[&str], visitor: V) -> Result<V::Value, Fault> {
        let variant = variants.iter().find(|variant| self.node.text().is_some_and(|text| same_key(variant, text)));
        let variant = variant.ok_or_else(|| self.expected(&format!("`{}`", variants.join("` or `"))))?;
        visitor.visit_enum((*variant).into_deserializer())
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 f32 f64 char str string bytes byte_buf unit unit_struct tuple tuple_struct identifier
    }
}
