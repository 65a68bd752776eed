//! A redacted file has the same tree as its original, as another parser reads the two.

use proptest::prelude::*;
use serde_json::{Map, Value};

use super::{TOKEN, redacted};
use crate::Format;

const WEAK: &str = "hunter2-s3cr";

fn key() -> impl Strategy<Value = String> {
    prop::sample::select(&["model", "args", "env", "url", "mcp", "level", "command"][..])
        .prop_map(Into::into)
}

/// Each credential in it holds `s3cr`.
fn tree() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        "[a-z é'\"#:,<&\\\\\\[{|-]{0,12}".prop_map(Value::from),
        any::<bool>().prop_map(Value::from),
        any::<i32>().prop_map(Value::from),
        Just(Value::from(format!("run é {TOKEN} now"))),
        Just(Value::from(format!("one\ntwo: {TOKEN}\n"))),
        Just(Value::from(format!("https://me:{WEAK}@host.test/"))),
        Just(serde_json::json!({ "password": WEAK, "user": "me" })),
        Just(serde_json::json!(["serve", "--api-key", WEAK, "--verbose"])),
    ];
    let node = leaf.prop_recursive(3, 24, 4, |inner| {
        prop_oneof![prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from), table(inner)]
    });
    table(node)
}

fn table(values: impl Strategy<Value = Value>) -> impl Strategy<Value = Value> {
    prop::collection::btree_map(key(), values, 1..4).prop_map(|own| Map::from_iter(own).into())
}

/// Whether the two differ in every string with a credential, and nowhere else.
fn is_same_but_for_credentials(before: &Value, after: &Value) -> bool {
    match (before, after) {
        (Value::Array(before), Value::Array(after)) => {
            before.len() == after.len()
                && before
                    .iter()
                    .zip(after)
                    .all(|(own, other)| is_same_but_for_credentials(own, other))
        }
        (Value::Object(before), Value::Object(after)) => {
            before.keys().eq(after.keys())
                && before.iter().all(|(key, own)| is_same_but_for_credentials(own, &after[key]))
        }
        (Value::String(before), Value::String(after)) if before.contains("s3cr") => {
            !after.contains("s3cr")
        }
        _ => before == after,
    }
}

fn check(format: Format, text: &str, parse: fn(&str) -> Value) -> Result<(), TestCaseError> {
    for text in [text.to_owned(), text.replace('\n', "\r\n")] {
        let output = redacted(format, &text);
        prop_assert!(
            is_same_but_for_credentials(&parse(&text), &parse(&output)),
            "{text}\n{output}"
        );
    }
    Ok(())
}

fn from_yaml(node: &yaml_rust2::Yaml) -> Value {
    use yaml_rust2::Yaml;
    match node {
        Yaml::Array(items) => items.iter().map(from_yaml).collect(),
        Yaml::Hash(entries) => {
            entries.iter().map(|(key, own)| (format!("{key:?}"), from_yaml(own))).collect()
        }
        Yaml::String(text) => text.as_str().into(),
        other => format!("{other:?}").into(),
    }
}

fn to_xml(name: &str, node: &Value) -> String {
    let escaped = |node: &Value| {
        quick_xml::escape::escape(node.as_str().map_or(node.to_string(), Into::into)).into_owned()
    };
    let inner = match node {
        Value::Array(items) if items.contains(&"--api-key".into()) => {
            return format!("<add key='ClearTextPassword' value=\"{WEAK}\"/>\n");
        }
        Value::Array(items) => items.iter().map(|own| to_xml("item", own)).collect(),
        Value::Object(entries) => entries.iter().map(|(key, own)| to_xml(key, own)).collect(),
        Value::String(text) if text.contains('\n') => format!("<![CDATA[{text}]]>"),
        leaf => escaped(leaf),
    };
    format!("<{name}>{inner}</{name}>\n")
}

fn from_xml(node: roxmltree::Node<'_, '_>) -> Value {
    let attributes: Value = node.attributes().map(|own| (own.name(), own.value())).collect();
    let children: Value =
        node.children().filter(roxmltree::Node::is_element).map(from_xml).collect();
    serde_json::json!([node.tag_name().name(), attributes, node.text().unwrap_or(""), children])
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(14), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn json_keeps_its_tree(tree in tree()) {
        check(Format::Json, &format!("{tree:#}"), |text| serde_json::from_str(text).unwrap())?;
    }

    #[test]
    fn toml_keeps_its_tree(tree in tree()) {
        let text = toml::to_string_pretty(&tree).unwrap();
        check(Format::Toml, &text, |text| toml::from_str(text).unwrap())?;
    }

    #[test]
    fn yaml_keeps_its_tree_in_block_and_flow_style(tree in tree()) {
        let load = |text: &str| yaml_rust2::YamlLoader::load_from_str(text).unwrap().remove(0);
        let (flow, mut block) = (tree.to_string(), String::new());
        let mut emitter = yaml_rust2::YamlEmitter::new(&mut block);
        emitter.multiline_strings(true);
        emitter.dump(&load(&flow)).unwrap();
        for text in [flow, block] {
            check(Format::Yaml, &text, |text| from_yaml(&yaml_rust2::YamlLoader::load_from_str(text).unwrap()[0]))?;
        }
    }

    #[test]
    fn xml_keeps_its_tree(tree in tree()) {
        let parse = |text: &str| from_xml(roxmltree::Document::parse(text).unwrap().root_element());
        check(Format::Xml, &to_xml("settings", &tree), parse)?;
    }

    #[test]
    fn ini_keeps_its_tree(lines in prop::collection::vec((0..5usize, key(), "[a-z .:/]{0,12}"), 0..12)) {
        let line = |(kind, key, value): &(usize, String, String)| match kind {
            0 => format!("[{key}]\n"),
            1 => format!("password = {WEAK}\n"),
            2 => format!("{key}=https://me:{WEAK}@host.test/{TOKEN}/simple\n"),
            _ => format!("{key} = {value}\n"),
        };
        check(Format::Settings, &lines.iter().map(line).collect::<String>(), |text| {
            let file = ini::Ini::load_from_str(text).unwrap();
            let entries = |own: &ini::Properties| own.iter().map(|(key, value)| vec![key, value]).collect::<Value>();
            file.iter().map(|(name, own)| serde_json::json!([name, entries(own)])).collect()
        })?;
    }

    #[test]
    fn no_generated_token_shows_in_a_dotenv(
        name in "(MISC|APP_NAME|CACHE_DIR|SERVICE_URL)",
        token in "[0-9a-f]{16,64}|[A-Za-z0-9]{16,48}|[A-Za-z0-9]{10}[+/_-][A-Za-z0-9]{21,33}|[A-Z2-7]{16,32}|[a-z]{24,32}|[A-Z0-9]{5}(-[A-Z0-9]{5}){4}",
    ) {
        let output = redacted(Format::Dotenv, &format!("{name}={token}\n"));
        prop_assert!(!output.contains(&token), "{output}");
    }
}
