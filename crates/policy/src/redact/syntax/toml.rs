//! TOML.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Role, Walk};

pub(super) fn walk(text: &str, walk: &mut Walk<'_>) -> Option<()> {
    table(DeTable::parse(text).ok()?.get_ref(), walk)
}

fn table(table: &DeTable<'_>, walk: &mut Walk<'_>) -> Option<()> {
    for (key, node) in table {
        walk.found(Role::Key, key.get_ref(), key.span());
        walk.enter(key.get_ref())?;
        value(node, Role::Value, walk)?;
        walk.leave();
    }
    Some(())
}

fn value(node: &Spanned<DeValue<'_>>, role: Role, walk: &mut Walk<'_>) -> Option<()> {
    match node.get_ref() {
        DeValue::String(text) => walk.found(role, text, node.span()),
        DeValue::Integer(number) => walk.found(Role::Number, number.as_str(), node.span()),
        DeValue::Float(_) | DeValue::Boolean(_) | DeValue::Datetime(_) => {}
        DeValue::Array(list) => list.iter().try_for_each(|own| value(own, Role::Item, walk))?,
        DeValue::Table(inner) => table(inner, walk)?,
    }
    Some(())
}
