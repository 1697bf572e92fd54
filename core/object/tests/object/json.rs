//! Our JSON reader against `serde_json`.

use std::io::Read;

use doorward_object::json::{Document, Json, JsonKind, write_tree};
use doorward_object::review::ReviewStream;
use fastrand::Rng;
use serde_json::Value;

const SAMPLE: &str = r#"{"a": [1, -0.5e+3, true, null, "x\n\u00e9\ud83d\ude00é"], "b": {"": {}, "c\"": [[]]}, "a": "longer than a word"}"#;

fn rebuilt(json: Json<'_>) -> Value {
    match json.kind() {
        JsonKind::List => json.items().map(rebuilt).collect(),
        JsonKind::Object => json
            .members()
            .map(|(name, _)| (name.to_string(), rebuilt(json.get(&name).unwrap())))
            .collect(),
        JsonKind::String => json.as_str().unwrap().into(),
        _ => serde_json::from_str(json.raw()).unwrap(),
    }
}

#[test]
fn damaged_texts_are_accepted_and_read_alike() {
    let mut random = Rng::with_seed(1);
    let mut accepted = 0;
    for _ in 0..20_000 {
        let mut text: Vec<char> = SAMPLE.chars().collect();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..text.len());
            text.splice(
                at..at + random.usize(..2),
                random
                    .choice("{}[]\",:\\ \t-+.e01u\u{1}é".chars().collect::<Vec<_>>())
                    .filter(|_| random.bool()),
            );
        }
        let text = String::from_iter(text);
        let ours = Document::parse(text.as_str());
        // `Document` and `IgnoredAny` both accept half a surrogate pair, as the API server does.
        // `Value` does not.
        assert_eq!(
            ours.is_ok(),
            serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok(),
            "{text}"
        );
        if let Ok(theirs) = serde_json::from_str::<Value>(&text) {
            assert_eq!(rebuilt(ours.unwrap().root()), theirs, "{text}");
            accepted += 1;
        }
    }
    assert!(accepted > 2000);
}

#[test]
fn a_stream_may_break_at_any_byte() {
    struct Trickle<'a>(&'a [u8]);
    impl Read for Trickle<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
            self.0.read(&mut buffer[..1])
        }
    }
    let text = format!("{SAMPLE}{SAMPLE}\n 123 false");
    let mut stream = ReviewStream::new(Trickle(text.as_bytes()));
    let mut starts = Vec::new();
    while stream.next_review().unwrap().is_some() {
        starts.push((stream.position().line, stream.position().column));
    }
    assert_eq!(starts, [(1, 1), (1, SAMPLE.chars().count() + 1), (2, 2), (2, 6)]);
}

#[test]
fn a_tree_is_written_as_serde_json_writes_it_wherever_a_string_needs_an_escape() {
    let mut trees = vec![serde_json::from_str::<Value>(SAMPLE).unwrap()];
    for length in 0..40 {
        for place in 0..=length {
            for odd in ["", "\"", "\\", "\n", "\u{1f}", "\u{7f}", "é", "!"] {
                let text = format!("{}{odd}{}", "a".repeat(place), "b".repeat(length - place));
                trees.push(serde_json::json!({&text: [text, [], 1.5, -2]}));
            }
        }
    }
    for tree in trees {
        let mut written = String::new();
        write_tree(&mut written, &tree);
        assert_eq!(written, tree.to_string());
    }
}

#[test]
fn a_member_is_found_by_every_byte_of_its_name() {
    for length in 1..40 {
        let name = "a".repeat(length);
        let document = Document::parse(format!(r#"{{"{name}": 1}}"#)).unwrap();
        assert!(document.root().get(&name).is_some());
        for place in 0..length {
            let other = format!("{}b{}", &name[..place], &name[place + 1..]);
            assert!(document.root().get(&other).is_none(), "{other}");
        }
    }
}
