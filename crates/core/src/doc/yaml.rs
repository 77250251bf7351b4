//! YAML, with aliases and `<<` resolved within a bound.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use granit_parser::{Event, Parser, ScalarStyle, StrInput};

use super::{Entry, MAX_DEPTH, MAX_ITEMS, Node, Value, too_deep, too_long};
use crate::Fault;

/// Bytes of tree that anchors and aliases may add to a document.
const MAX_EXPANSION: usize = 32 << 20;

struct Reader<'a> {
    events: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Node<'a>>,
    expansion: usize,
}

pub(super) fn parse(text: &str) -> Result<Node<'_>, Fault> {
    let mut reader = Reader { events: Parser::new_from_str(text), anchors: HashMap::new(), expansion: 0 };
    let mut root = Node { value: Value::Null, span: 0..0 };
    while let Some(document) = reader.node(0)? {
        match (&root.value, &document.value) {
            (_, Value::Null) => {}
            (Value::Null, _) => root = document,
            _ => return Err(Fault::at(document.span, "a second YAML document starts here").help("keep one to a file")),
        }
    }
    Ok(root)
}

impl<'a> Reader<'a> {
    /// The next value, or `None` at the end of a collection or of the text.
    fn node(&mut self, depth: usize) -> Result<Option<Node<'a>>, Fault> {
        while let Some(event) = self.events.next() {
            let (event, span) = event.map_err(|error| {
                let at = error.marker().byte_offset().unwrap_or(0);
                Fault::at(at..at, format!("this is not valid YAML: {}", error.info()))
            })?;
            let span = span.byte_range().unwrap_or_default();
            if depth > MAX_DEPTH {
                return Err(too_deep(span));
            }
            let anchor = event.anchor_id();
            let value = match event {
                Event::Scalar { value, style: ScalarStyle::Plain { .. }, .. }
                    if matches!(&*value, "" | "~" | "null" | "Null" | "NULL") =>
                {
                    Value::Null
                }
                Event::Scalar { value, .. } => Value::Scalar(value),
                Event::Alias { anchor_id, .. } => self.alias(anchor_id, &span, depth)?,
                Event::SequenceStart { .. } => Value::List(self.list(&span, depth)?),
                Event::MappingStart { .. } => Value::Map(self.map(depth)?),
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => return Ok(None),
                _ => continue,
            };
            let node = Node { value, span };
            if let Some(anchor) = anchor {
                self.expansion += weight(&node, depth).unwrap_or_default();
                self.check_expansion(&node.span)?;
                self.anchors.insert(anchor, node.clone());
            }
            return Ok(Some(node));
        }
        Ok(None)
    }

    fn alias(&mut self, anchor: usize, span: &Range<usize>, depth: usize) -> Result<Value<'a>, Fault> {
        let node = self.anchors.get(&anchor).ok_or_else(|| Fault::at(span.clone(), "this alias refers to itself"))?;
        self.expansion += weight(node, depth).ok_or_else(|| too_deep(span.clone()))?;
        self.check_expansion(span)?;
        Ok(node.value.clone())
    }

    fn check_expansion(&self, span: &Range<usize>) -> Result<(), Fault> {
        if self.expansion > MAX_EXPANSION {
            return Err(Fault::at(span.clone(), format!("aliases expand to more than {} MB", MAX_EXPANSION >> 20)));
        }
        Ok(())
    }

    fn list(&mut self, span: &Range<usize>, depth: usize) -> Result<Vec<Node<'a>>, Fault> {
        let items = std::iter::from_fn(|| self.node(depth + 1).transpose()).take(MAX_ITEMS + 1);
        let items = items.collect::<Result<Vec<_>, _>>()?;
        if items.len() > MAX_ITEMS { Err(too_long(span.clone())) } else { Ok(items) }
    }

    fn map(&mut self, depth: usize) -> Result<Vec<Entry<'a>>, Fault> {
        let (mut entries, mut merged) = (Vec::new(), Vec::new());
        while let Some(key) = self.node(depth + 1)? {
            let (Value::Scalar(name), Some(node)) = (key.value, self.node(depth + 1)?) else {
                return Err(Fault::at(key.span, "a key must be plain text"));
            };
            if name == "<<" {
                merged.extend(node.items().iter().flat_map(Node::entries).cloned());
            } else {
                entries.push(Entry { key: name, key_span: key.span, node, inherited: false });
            }
        }
        if !merged.is_empty() {
            let mut taken: HashSet<_> = entries.iter().map(|entry| entry.key.clone()).collect();
            merged.retain(|entry| taken.insert(entry.key.clone()));
            entries.extend(merged.into_iter().map(|entry| Entry { inherited: true, ..entry }));
        }
        Ok(entries)
    }
}

/// The memory that a copy of `node` takes, or `None` if at `depth` it would be nested too deeply.
fn weight(node: &Node, depth: usize) -> Option<usize> {
    let inner: usize = match &node.value {
        _ if depth > MAX_DEPTH => return None,
        Value::Null => 0,
        Value::Scalar(text) => text.len(),
        Value::List(items) => items.iter().map(|item| weight(item, depth + 1)).sum::<Option<_>>()?,
        Value::Map(entries) => {
            entries.iter().map(|entry| Some(entry.key.len() + weight(&entry.node, depth + 1)?)).sum::<Option<_>>()?
        }
    };
    Some(size_of::<Entry>() + inner)
}
