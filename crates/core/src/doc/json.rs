//! JSON, with comments and trailing commas.

use jsonc_parser::ast::{self, ObjectPropName};
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions};

use super::{Entry, MAX_DEPTH, MAX_ITEMS, Node, Value, too_deep, too_long};
use crate::Fault;

pub(super) fn parse(text: &str) -> Result<Node<'_>, Fault> {
    // A missing comma is more often a damaged file than a style.
    let options = ParseOptions { allow_missing_commas: false, ..ParseOptions::default() };
    match jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &options) {
        Ok(parsed) => parsed.value.map_or(Ok(Node { value: Value::Null, span: 0..0 }), |value| convert(value, 0)),
        Err(error) => {
            Err(Fault::at(error.range().start..error.range().end, format!("this is not valid JSON: {}", error.kind())))
        }
    }
}

fn convert(value: ast::Value<'_>, depth: usize) -> Result<Node<'_>, Fault> {
    let span = value.start()..value.end();
    if depth > MAX_DEPTH {
        return Err(too_deep(span));
    }
    let value = match value {
        ast::Value::NullKeyword(_) => Value::Null,
        ast::Value::StringLit(string) => Value::Scalar(string.value),
        ast::Value::NumberLit(number) => Value::Scalar(number.value.into()),
        ast::Value::BooleanLit(flag) => Value::Scalar(if flag.value { "true" } else { "false" }.into()),
        ast::Value::Array(array) if array.elements.len() > MAX_ITEMS => return Err(too_long(span)),
        ast::Value::Array(array) => {
            Value::List(array.elements.into_iter().map(|item| convert(item, depth + 1)).collect::<Result<_, _>>()?)
        }
        ast::Value::Object(object) => {
            Value::Map(object.properties.into_iter().map(|field| entry(field, depth)).collect::<Result<_, _>>()?)
        }
    };
    Ok(Node { value, span })
}

fn entry(field: ast::ObjectProp<'_>, depth: usize) -> Result<Entry<'_>, Fault> {
    let key_span = field.name.start()..field.name.end();
    let key = match field.name {
        ObjectPropName::String(string) => string.value,
        ObjectPropName::Word(word) => word.value.into(),
    };
    Ok(Entry { key, key_span, node: convert(field.value, depth + 1)?, inherited: false })
}
