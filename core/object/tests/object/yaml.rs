//! What kubectl's recorded answers cannot show: positions, messages, limits and YAML 1.2.

use doorward_object::source::yaml::{Dialect, single};
use doorward_object::source::{SourceDocument, documents, own_documents};
use doorward_object::text::SourceError;

fn read(text: &str) -> Result<Vec<SourceDocument>, SourceError> {
    documents(text).collect()
}

#[test]
fn each_value_knows_where_it_is_written() {
    let text = "---\né: &x !!str one\n  two # c\nb:\n- 'q'\n- [*x, {k: v}]\nc: |\n  t\n\nd:\n";
    let document = read(text).unwrap().remove(0);
    let root = document.root();
    let written = |value| &text[document.span_of(value)];
    let values = Vec::from_iter(root.members().map(|(_, value)| written(value)));
    assert_eq!(values, ["one\n  two", "- 'q'\n- [*x, {k: v}]\n", "t", ""]);
    let inner = root.get("b").unwrap().items().nth(1).unwrap();
    assert_eq!(Vec::from_iter(inner.items().map(written)), ["one\n  two", "{k: v}"]);
}

#[test]
fn an_error_names_its_place_and_cause_and_quotes_no_value() {
    // The `^` marks the place.
    for (marked, cause) in [
        ("a: [hunter2, ^:8080]", "starts with `:` must be in quotes"),
        ("{a: ^:hunter2}", "starts with `:` must be in quotes"),
        ("a: [hunter2^?b]", "quotes around a value that has a `?`"),
        ("a: ^[hunter2,\n---\n", "bracket is never closed"),
        ("a: ['hunter2' ^b]", "expected `,` or `]`"),
        ("a: [hunter2,^,]", "expected a value"),
        ("a: ^'hunter2\nb: c", "quote is never closed"),
        ("a: 'hunter2' ^b", "text follows a finished value"),
        ("a: \"hunter2^\\d\"", "unknown escape"),
        ("a: \"hunter2^\\xé\"", "hexadecimal"),
        ("a: hunter2^: b", "a colon and a space"),
        ("a: hunter2\n  b^: c", "continues the value above"),
        ("a:\n    b: hunter2\n  ^c: d", "not indented like"),
        ("a: b\n^hunter2\nc: d", "expected a key"),
        ("a:\n^\tb: hunter2", "a tab cannot indent"),
        ("a: ^- hunter2", "a list cannot start here"),
        ("a: ^@hunter2", "must be in quotes"),
        ("a: ^*hunter2", "no anchor above"),
        ("a: ^&hunter2!", "need a name"),
        ("a: ^!hunter2!", "starts a tag"),
        ("a: ^!has(b) && hunter2", "expression in quotes"),
        ("a: ^!has(b) || hunter2", "expression in quotes"),
        ("a: !!int ^hunter2", "not of the type"),
        ("a: |^hunter2", "may follow `|`"),
        ("a: hunter2^\u{1b}", "control character"),
        ("a: {^{ hunter2 }}", "a key must be a string"),
        ("a: &b [^*b]", "contains itself"),
        ("a: b\n--- ^hunter2", "only a comment after `---`"),
        ("^%YAML 1.1\n---\na: hunter2", "directive"),
        // kubectl drops the rest of these in silence.
        ("a: b\r^---\rc: hunter2", "LF or CRLF"),
        ("  a: b\n^c: hunter2", "follows the end of the document"),
        ("a: b\n...\n^c: hunter2", "follows the end of the document"),
    ] {
        let error = read(&marked.replace('^', "")).unwrap_err();
        assert_eq!(Some(error.offset), marked.find('^'), "{marked}");
        assert!(error.problem.contains(cause), "{marked}: {}", error.problem);
        assert!(!error.problem.contains("hunter2"), "{marked}");
    }
}

#[test]
fn the_standard_dialect_reads_what_only_yaml_1_2_allows() {
    for (text, json) in [
        ("[:8080, http://a?b, ?c]", r#"[":8080","http://a?b","?c"]"#),
        ("{a:, b:[1]}", r#"{"a":null,"b":[1]}"#),
        ("\t{\"a\"\n\t: \"\\/\\ud83d\\ude00\"\n}", r#"{"a":"/😀"}"#),
        ("%YAML 1.2\n--- [&a.b 1, *a.b]\n...\n", "[1,1]"),
        ("-\ta\n\t\n\t# b\n- c", r#"["a","c"]"#),
        ("a: b\r---\r", r#"{"a":"b"}"#),
        ("a:\n \tb: yes", r#"{"a":{"b":"yes"}}"#),
        (": {: a}", r#"{"~":{"~":"a"}}"#),
    ] {
        let document = single(text, Dialect::Standard).unwrap().unwrap();
        assert_eq!(document.root().raw(), json, "{text}");
    }
}

#[test]
fn own_documents_have_the_syntax_of_both_and_the_values_of_kubectl() {
    for (text, json) in [
        ("{a: 1, a: yes, b: 0644, 1.0: 2.0}", r#"{"a":true,"b":420,"1":2}"#),
        // Only YAML 1.2 takes these.
        ("{a: object.?spec, b: [:8080]}", r#"{"a":"object.?spec","b":[":8080"]}"#),
        (r#"- "\/\ud83d\ude00""#, r#"["/😀"]"#),
        ("%YAML 1.2\n%TAG !e! tag:e,1:\n--- [!e!a#b c, !!str, d]", r#"["c","","d"]"#),
        ("- a\n\t\n  b\n\t# c\n-\td", r#"["a\nb","d"]"#),
        ("- &a.b [{c: 1}]\n- <<: *a.b", r#"[[{"c":1}],{"c":1}]"#),
        ("[!!int a, !!bool 1, !!timestamp 2]", r#"["a",1,"2"]"#),
        ("- !!binary aG k=", r#"["hi"]"#),
        ("a: !has(b) && c", r#"{"a":"c"}"#),
        ("a: 1\n...\nb: 2\n...\n%YAML 1.2\n---\nc: 3", r#"{"a":1} {"b":2} {"c":3}"#),
        ("a: 1\r---\rb: 2\r", r#"{"a":1} {"b":2}"#),
        // Only kubectl takes these.
        (r#"[cat, -, "it\'s"]#a"#, r#"["cat","-","it's"]"#),
        ("{ip: fd00::}", r#"{"ip":"fd00::"}"#),
        ("a: &b c\n*b: d", r#"{"a":"c","c":"d"}"#),
        ("---#a\nb: 1\n---#c\n\u{FEFF}d: 2", r#"{"b":1} {"d":2}"#),
        // kubectl gives these another value.
        ("{a:, ?b: [c:]}", r#"{"a":null,"?b":[{"c":null}]}"#),
        ("{3.14159265358: a, 1e6: ._5}", r#"{"3.14159265358":"a","1000000":0.5}"#),
        ("- a\u{2028}  b", "[\"a\u{2028}  b\"]"),
        ("- |+\n  a\n ", r#"["a\n"]"#),
    ] {
        let read = own_documents(text).map(|document| document.unwrap().root().raw().to_owned());
        assert_eq!(Vec::from_iter(read).join(" "), json, "{text}");
    }
}

#[test]
fn own_documents_end_at_what_neither_syntax_takes() {
    for marked in
        ["a:\n^\tb: c", "a: b\n^\tc: d", "  a: b\n^c: d", "a: 1\n...\nb: ^'c", "{a: 'b'^:}"]
    {
        let text = marked.replace('^', "");
        let error = own_documents(&text).last().unwrap().unwrap_err();
        assert_eq!(Some(error.offset), marked.find('^'), "{marked}");
    }
}

#[test]
fn depth_and_aliases_are_limited() {
    for (opening, closing) in [("[", "]"), ("{a: ", "}"), ("- ", "")] {
        let nested = |depth| format!("---\n{}1{}", opening.repeat(depth), closing.repeat(depth));
        assert!(read(&nested(256)).is_ok(), "{opening}");
        for depth in [257, 100_000] {
            assert_eq!(read(&nested(depth)).unwrap_err().problem, "nested over 256 deep");
        }
    }
    let doubling = (0..40).map(|level| format!("- &a{} [*a{level}, *a{level}]\n", level + 1));
    let error = read(&format!("- &a0 x\n{}", String::from_iter(doubling))).unwrap_err();
    assert_eq!(error.problem, "aliases expand the text too much");
}

#[test]
fn every_position_in_any_text_is_between_two_characters() {
    let pieces = Vec::from_iter(
        "a;é;😀;1; ;  ;\n;\n ;\r;\t;\u{85};\u{2028};\u{FEFF};- ;: ;:;? ;,;[;];{;};#;';\";\\;\\u;&a ;*a;!;%;|;>+;---;...;<<"
            .split(';'),
    );
    let mut random = fastrand::Rng::with_seed(1);
    let mut accepted = 0;
    for _ in 0..50_000 {
        let length = random.usize(1..10);
        let text = String::from_iter((0..length).map(|_| pieces[random.usize(..pieces.len())]));
        for dialect in [Dialect::Kubectl, Dialect::Standard, Dialect::Own] {
            match single(&text, dialect) {
                Ok(None) => {}
                Ok(Some(document)) => {
                    accepted += 1;
                    for value in document.root().descendants() {
                        assert!(text.get(document.span_of(value)).is_some(), "{text:?}");
                    }
                }
                Err(error) => assert!(text.is_char_boundary(error.offset), "{text:?}"),
            }
        }
    }
    assert!(accepted > 10_000, "{accepted}");
}
