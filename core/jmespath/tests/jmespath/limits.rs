//! No text and no input overflows the stack, or escapes the meter.

use doorward_jmespath::{Error, Evaluation, Expression, MAX_BYTES, MAX_TOKENS, Root, Value};
use doorward_object::work::{Account, Allowance, Meter};
use serde_json::json;

use crate::evaluate;

/// Runs a test on half the stack that a thread has by default.
fn on_small_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(1 << 20).spawn(test).unwrap().join().unwrap();
}

#[test]
fn the_longest_expression_of_each_shape_fits_the_stack() {
    on_small_stack(|| {
        for (before, after) in [
            ("(", ")"),
            ("!", ""),
            ("[", "]"),
            ("{a:", "}"),
            ("to_array(", ")"),
            ("map(&", ",[@])"),
            ("[@][?", "]"),
            ("@|b||@&&@==@.[", "]"),
            ("@|b||@&&@==@.not_null(", ")"),
            ("@|b||@&&@==[@].sort_by([@,@],&", ")"),
            ("@.[", "]"),
            ("@.not_null(", ")"),
            ("", ".a[*]"),
            ("", ".a[:]"),
            ("", ".a"),
            ("", "[]"),
            ("", "[*]"),
            ("", ".*"),
            ("", "[:]"),
            ("", "[?@]"),
            ("", "[0]"),
            ("", "||@"),
            ("", "|[[[[[[[[@]]]]]]]]"),
            ("", "|{a:{a:{a:@}}}"),
        ] {
            let text = |count| format!("{}@{}", before.repeat(count), after.repeat(count));
            let counts = Vec::from_iter(1..=MAX_TOKENS);
            let most = counts.partition_point(|count| Expression::parse(&text(*count)).is_ok());
            assert!((4..MAX_TOKENS).contains(&most), "{before}{after}: {most}");
            let input = format!("{}1{}", "[".repeat(40), "]".repeat(40));
            let _ = evaluate(&text(most), &input, Allowance::Short);
            Expression::parse(&text(most)).unwrap().paths();
        }
        for open in ["(", "&", "!&", "*.", "[?", "a[*].&", ")(", "]["] {
            assert!(Expression::parse(&open.repeat(900)).is_err(), "{open}");
        }
        assert!(Expression::parse(&format!("`{}{}`", "[".repeat(9999), "]".repeat(9999))).is_err());
        assert!(Expression::parse(&"a".repeat(MAX_BYTES + 1)).is_err());
    });
}

#[test]
fn values_of_any_depth_are_read_in_place() {
    on_small_stack(|| {
        let deep = |inner| format!("{}{inner}{}", r#"[{"a":"#.repeat(5000), "}]".repeat(5000));
        let input = json!({"text": deep("1")}).to_string();
        let input = format!(r#"{{"x":{},"y":{},{}"#, deep("1"), deep("1.0"), &input[1..]);
        let run = |text| evaluate(text, &input, Allowance::Full);
        assert_eq!(run("[x == y, contains([x], y), x == y[0].a]").unwrap(), "[true,true,false]");
        for text in ["to_string(x)", "parse_json(text)", "parse_yaml(text)"] {
            assert!(run(text).is_err(), "{text}");
        }
    });
}

#[test]
fn results_cannot_grow_deeper_from_one_expression_to_the_next() {
    let account = Account::new(Allowance::Full);
    let meter = Meter::new(&account);
    let evaluation = Evaluation::new(&meter, &account);
    let wrap = Expression::parse("{a: [@, @]}").unwrap();
    let deeper =
        |value: &Value<'static>| wrap.evaluate(Root::Value(value.clone()), &evaluation).ok();
    assert_eq!(std::iter::successors(Some(Value::Bool(true)), deeper).take(999).count(), 129);
}

#[test]
fn costly_expressions_are_stopped() {
    let input = json!({"s": "a".repeat(100_000), "n": Vec::from_iter(0..20_000)}).to_string();
    let doubled = format!("s{}", " | [@, @]".repeat(60));
    let aliases =
        (1..12).map(|at| format!("k{at}: &k{at} [{}]\n", format!("*k{},", at - 1).repeat(9)));
    for text in [
        format!("{doubled} | @[0] == @[1]"),
        format!("{doubled} | contains(@, @[0])"),
        format!("{doubled} | to_string(@)[]"),
        format!("{doubled}{}", "[]".repeat(60)),
        format!("{doubled} | @{}", "[*]".repeat(25)),
        format!("s{}", " | join('', [@, @])".repeat(40)),
        format!("s{}", " | to_string([@])".repeat(40)),
        format!("s{}", " | base64_encode(@)".repeat(40)),
        format!("n{}", " | items(@, 'k', 'v')".repeat(40)),
        format!("object_from_lists(n[:5000], n){}", " | merge(@, @)".repeat(40)),
        format!("pattern_match('*{}b', s)", "a".repeat(1000)),
        format!("parse_yaml('k0: &k0 x\n{}')", String::from_iter(aliases)),
        "replace_all(s, '', s)".to_owned(),
        "join(s, split(s, ''))".to_owned(),
        "regex_replace_all_literal('', s, s)".to_owned(),
        "regex_replace_all('(a|aa){1,900}.*', s, '$1')".to_owned(),
        "regex_replace_all('a*b|a', s, '')".to_owned(),
        "n[].multiply('1e1000', `1e300`)".to_owned(),
    ] {
        // The comparison keeps the writing of the result from being what is stopped.
        let outcome = evaluate(&format!("({text}) == `1`"), &input, Allowance::Short);
        assert!(matches!(outcome, Err(Error::Exhausted(_))), "{text}: {outcome:?}");
    }
}

#[test]
fn a_filter_releases_what_it_builds_for_each_item() {
    let input = json!(vec!["a\n".repeat(20); 2500]).to_string();
    let outcome =
        evaluate("[?length(items(split(@, ''), 'k', 'v')) == `0`]", &input, Allowance::Full);
    assert_eq!(outcome.unwrap(), "[]");
}

#[test]
fn a_growing_text_counts_with_its_spare_and_its_earlier_buffer() {
    let input = json!({"s": "a".repeat(100_000)}).to_string();
    let written =
        |times| evaluate(&format!("s{}", " | [@, @]".repeat(times)), &input, Allowance::Short);
    assert!(written(3).is_ok());
    // The text alone would fit in the 4 MiB.
    assert!(matches!(written(5), Err(Error::Exhausted(_))));
}
