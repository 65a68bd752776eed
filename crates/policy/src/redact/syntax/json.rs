//! JSON, with the comments and trailing commas that settings files have.

use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};

use super::{Role, Walk};

pub(super) fn walk(text: &str, walk: &mut Walk<'_>) -> Option<()> {
    let parsed = parse_to_ast(text, &CollectOptions::default(), &ParseOptions::default()).ok()?;
    parsed.value.iter().try_for_each(|root| value(root, Role::Value, walk))
}

fn value(node: &Value<'_>, role: Role, walk: &mut Walk<'_>) -> Option<()> {
    let span = node.start()..node.end();
    match node {
        Value::StringLit(string) => walk.found(role, &string.value, span),
        Value::NumberLit(number) => walk.found(Role::Number, number.value, span),
        Value::BooleanLit(_) | Value::NullKeyword(_) => {}
        Value::Array(list) => {
            list.elements.iter().try_for_each(|own| value(own, Role::Item, walk))?
        }
        Value::Object(object) => {
            for entry in &object.properties {
                walk.found(Role::Key, entry.name.as_str(), entry.name.start()..entry.name.end());
                walk.enter(entry.name.as_str())?;
                value(&entry.value, Role::Value, walk)?;
                walk.leave();
            }
        }
    }
    Some(())
}
