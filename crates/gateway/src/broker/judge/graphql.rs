//! Tells the queries in a GraphQL request from its mutations.

use apollo_parser::Parser;
use apollo_parser::cst::{Definition, OperationDefinition, Selection};
use policy::Operation;
use serde::Deserialize;
use serde::de::IgnoredAny;

const MAX_DOCUMENT: usize = 256 << 10;
const MAX_DEPTH: usize = 64;
const INVALID: &str = "its GraphQL is not valid, or is nested too deeply";

/// Any other key, such as the id of a stored document, could make the server run something else. serde
/// refuses a key that is there twice.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Envelope {
    query: String,
    #[serde(default, rename = "variables")]
    _variables: Option<IgnoredAny>,
    #[serde(default, rename = "operationName")]
    _operation: Option<IgnoredAny>,
}

/// Every operation in the body counts, whichever of them the request asks to run.
pub(crate) fn operations(body: &[u8]) -> Result<Vec<Operation>, &'static str> {
    let envelope =
        body.trim_ascii_start().starts_with(b"{").then(|| serde_json::from_slice(body).ok());
    let Envelope { query, .. } = envelope.flatten().ok_or(
        "a GraphQL request must be one JSON object, with only query, variables and operationName",
    )?;
    if query.len() > MAX_DOCUMENT {
        return Err("its GraphQL is over 256 KiB; put long values in variables");
    }
    // Servers differ on where a comment or a block string ends.
    let is_odd =
        |own: char| own.is_control() && !"\n\t".contains(own) || "\u{2028}\u{2029}".contains(own);
    if query.replace("\r\n", "\n").contains(is_odd) || query.contains(r#"""""#) {
        return Err(
            "its GraphQL has a block string or a control character; put such values in variables",
        );
    }
    let tree = Parser::new(&query).recursion_limit(MAX_DEPTH).parse();
    let mut all = Vec::new();
    for definition in tree.document().definitions() {
        match definition {
            Definition::OperationDefinition(own) => all.extend(of_definition(&own)?),
            Definition::FragmentDefinition(_) => {}
            _ => return Err(INVALID),
        }
    }
    if tree.errors().len() == 0 && !all.is_empty() { Ok(all) } else { Err(INVALID) }
}

fn of_definition(definition: &OperationDefinition) -> Result<Vec<Operation>, &'static str> {
    match definition.operation_type() {
        Some(kind) if kind.subscription_token().is_some() => {
            return Err("it is a GraphQL subscription");
        }
        Some(kind) if kind.mutation_token().is_some() => {}
        _ => return Ok(vec![Operation::Query]),
    }
    // A mutation goes by its field. An alias and the operation's own name are the client's choice.
    let name = |selection| match selection {
        Selection::Field(field) => Some(Operation::Mutation(field.name()?.text().to_string())),
        _ => None,
    };
    let fields = definition.selection_set().into_iter().flat_map(|own| own.selections());
    fields
        .map(name)
        .collect::<Option<_>>()
        .ok_or("it has a mutation in a fragment; name the mutation directly")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(query: &str) -> Option<String> {
        let name =
            |own: Operation| if let Operation::Mutation(name) = own { name } else { "?".into() };
        let all = operations(
            serde_json::json!({ "query": query, "variables": {} }).to_string().as_bytes(),
        );
        Some(all.ok()?.into_iter().map(name).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn every_mutation_is_found_by_its_field() {
        for (query, expected) in [
            ("{ mutation }", "?"),
            (
                "# mutation {a}\r\nquery mutation($a: String = \"mutation {b}\") { c } fragment d on E { f }",
                "?",
            ),
            ("mutation create { create: merge(a: {b: \"}\"}) { id } close }", "merge close"),
            ("query A { a } ,\u{feff}mutation B @x { merge }", "? merge"),
        ] {
            assert_eq!(names(query).as_deref(), Some(expected), "{query}");
        }
    }

    #[test]
    fn what_cannot_be_read_in_one_way_is_refused() {
        let deep = "{a".repeat(100_000);
        let queries = [
            "",
            "{a",
            "{a} b",
            "type A {b: C} {a}",
            "subscription {a}",
            "mutation { ... { merge } }",
            "mutation {...a} fragment a on M {merge}",
            "{a} #\rmutation {b}",
            r#"{a(b: """c""")}"#,
            &deep,
        ];
        assert_eq!(queries.map(names), [const { None }; 10]);
        for body in [
            r#"["{a}"]"#,
            r#"{"query": "{a}", "query": "{b}"}"#,
            r#"{"query": "{a}", "Query": ""}"#,
            r#"{"query": "{a}"} {}"#,
        ] {
            assert!(operations(body.as_bytes()).is_err(), "{body}");
        }
    }
}
