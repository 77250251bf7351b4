//! JSON and YAML as one tree in which every value knows its bytes.

mod de;
mod json;
mod yaml;

use std::borrow::Cow;
use std::ops::Range;

pub use de::deserialize;

use crate::Fault;
use crate::text::same_key;

pub const MAX_DEPTH: usize = 64;
/// Stops the reading of an absurd file early.
const MAX_ITEMS: usize = 100_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    Json,
    Yaml,
}

#[derive(Debug, Clone)]
pub struct Node<'a> {
    pub value: Value<'a>,
    pub span: Range<usize>,
}

#[derive(Debug, Clone)]
pub enum Value<'a> {
    Null,
    /// A string, number or boolean: what it is read as depends on where it stands.
    Scalar(Cow<'a, str>),
    List(Vec<Node<'a>>),
    Map(Vec<Entry<'a>>),
}

#[derive(Debug, Clone)]
pub struct Entry<'a> {
    pub key: Cow<'a, str>,
    pub key_span: Range<usize>,
    pub node: Node<'a>,
    /// It came through YAML's `<<`, so its bytes belong to another map.
    pub inherited: bool,
}

pub fn parse(text: &str, syntax: Syntax) -> Result<Node<'_>, Fault> {
    let parsed = match syntax {
        Syntax::Json => json::parse(text),
        Syntax::Yaml => yaml::parse(text),
    };
    parsed.map_err(|fault| match likely_cause(text, syntax) {
        Some(cause) if fault.message.starts_with("this is not valid") => fault.help(cause),
        _ => fault,
    })
}

/// What pasting does to a file. The parsers name only the symptom, and the cause is hard to see.
fn likely_cause(text: &str, syntax: Syntax) -> Option<String> {
    crate::text::lines(text).enumerate().find_map(|(index, (_, line))| {
        let indent = &line[..line.len() - line.trim_start().len()];
        let cause = match () {
            _ if line.starts_with("```") => "is a Markdown fence; remove it and the one that closes it",
            _ if line.contains(":\u{a0}") || indent.contains('\u{a0}') => "has a no-break space; type a plain one",
            _ if syntax == Syntax::Yaml && indent.contains('\t') => "is indented with a tab; use spaces",
            _ => return None,
        };
        Some(format!("line {} {cause}", index + 1))
    })
}

fn too_long(span: Range<usize>) -> Fault {
    Fault::at(span.start..span.start, format!("this list has more than {MAX_ITEMS} items"))
}

pub(crate) fn too_deep(span: Range<usize>) -> Fault {
    Fault::at(span, format!("this is nested more than {MAX_DEPTH} levels deep"))
}

impl<'a> Node<'a> {
    pub fn entries(&self) -> &[Entry<'a>] {
        if let Value::Map(entries) = &self.value { entries } else { &[] }
    }

    /// The entry for the first of `keys` that is present, in any spelling.
    pub fn entry(&self, keys: &[&str]) -> Option<&Entry<'a>> {
        // Most of the time in reading a large plan is spent here, and the first letter nearly always decides.
        let is = |entry: &Entry, key: &str| match (entry.key.as_bytes(), key.as_bytes()) {
            ([own, ..], [wanted, ..]) if own.is_ascii_alphabetic() && own | 0x20 != wanted | 0x20 => false,
            _ => same_key(&entry.key, key),
        };
        keys.iter().find_map(|key| self.entries().iter().find(|entry| is(entry, key)))
    }

    pub fn get(&self, keys: &[&str]) -> Option<&Node<'a>> {
        self.entry(keys).map(|entry| &entry.node)
    }

    /// The first of `keys` that holds some text.
    pub fn text_of(&self, keys: &[&str]) -> Option<&str> {
        keys.iter().find_map(|key| self.get(&[key])?.text())
    }

    /// A scalar that is not blank.
    pub fn text(&self) -> Option<&str> {
        if let Value::Scalar(text) = &self.value { Some(text.trim()).filter(|text| !text.is_empty()) } else { None }
    }

    pub fn flag(&self) -> Option<bool> {
        match self.text()?.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Some(true),
            "false" | "no" | "off" | "0" => Some(false),
            _ => None,
        }
    }

    /// The items of a list; a lone value is a list of one.
    pub fn items(&self) -> &[Node<'a>] {
        match &self.value {
            Value::Null => &[],
            Value::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn is_map(&self) -> bool {
        matches!(self.value, Value::Map(_))
    }
}

impl Entry<'_> {
    /// Appends this field as an indented outline, with strings as they read rather than as they are escaped.
    pub fn outline(&self, indent: usize, out: &mut String) {
        outline(&format!("{}:", self.key), &self.node, indent, out);
    }
}

fn outline(label: &str, node: &Node, indent: usize, out: &mut String) {
    out.extend(std::iter::repeat_n(' ', indent));
    out.push_str(label);
    if let Value::Scalar(text) = &node.value {
        out.push(' ');
        out.push_str(text.trim_end());
    }
    out.push('\n');
    match &node.value {
        Value::List(items) => items.iter().for_each(|item| outline("-", item, indent + 2, out)),
        Value::Map(entries) => entries.iter().for_each(|entry| entry.outline(indent + 2, out)),
        Value::Null | Value::Scalar(_) => {}
    }
}
