//! The grammar and the operators.

use doorward_jmespath::Expression;
use doorward_object::json::Step;

use crate::check;

const INPUT: &str = r#"{"m": {"p": {"q": {"r": 1}}}, "l": [{"x": 1}, {"x": 2}, {"y": 3}],
    "n": [0, 1, 2, 3, 4], "deep": [[1, [2]], 3, null], "s": "é\n", "z": null, "a-b": true}"#;

#[test]
fn the_rules_of_the_standard_hold() {
    check(
        INPUT,
        r#"
        m.p.q.r => 1
        "a-b" => true
        "\u0073" => "é\n"
        s.x => null
        n[-1] => 4
        n[5] => null
        n[-6] => null
        m[0] => null
        n[1:3] => [1,2]
        n[::-2] => [4,2,0]
        n[3:0:-1] => [3,2,1]
        n[-9:9:3] => [0,3]
        n[3:1] => []
        n[::0] => fails
        s[0:1] => null
        l[*].x => [1,2]
        l[*].x[0] => []
        l[*].x | [0] => 1
        deep[] => [1,[2],3]
        deep[][] => [1,2,3]
        m.*.q => [{"r":1}]
        l[?x > `1`] => [{"x":2}]
        n[?@] => [0,1,2,3,4]
        [s, z] => ["é\n",null]
        {b: n[0], a: z} => {"a":null,"b":0}
        z.[a] => null
        z.{a: a} => null
        `[]` || `{}` || '' || n[0] => 0
        s && z && m => null
        z || s && n[1] == `1.0` => true
        !(m.p) => false
        `{"a": 1, "b": [2]}` == `{"b": [2.0], "a": 1}` => true
        `{"a": 1}` == `{"a": 1, "b": null}` => false
        'a' < 'b' => null
        `"a\`b"` => "a`b"
        "#,
    );
}

#[test]
fn a_missing_key_is_an_error_unless_an_operator_reads_it_as_null() {
    check(
        INPUT,
        r#"
        m.no.q => lacks no
        l[2].x => lacks x
        s && no => lacks no
        no.[a] => lacks no
        no.l[*].x => lacks no
        m.no[*].x => null
        m.no[].x => null
        no.l[].x => null
        no[?x] => null
        no[1:] => null
        no.* => null
        no || 'd' => "d"
        z || no => null
        no && s => null
        no == z => true
        !no => true
        no | type(@) => "null"
        m | no => null
        type(no) => "null"
        [no, m.no] => [null,null]
        l[?no].x => []
        map(&x, l) => [1,2,null]
        length(no) || 'x' => fails
        length(no)[*] => fails
        length(no)[] => null
        length(no)[?a] => null
        "#,
    );
}

#[test]
fn the_quirks_of_kyvernos_grammar_hold() {
    check(
        INPUT,
        r#"
        !m.p => null
        !(l)[*].{x: x}.x => null
        !(l[*].{x: x}.x) => true
        m.*.q.r => null
        m | *.q.r => [1]
        m.*.type(@) => ["null","object"]
        l[*].{x: x}[0] => {"x":1}
        l[*].{v: x}[?v == `2`].v => [2]
        l[*].[x][0] => [1]
        'a\\'b' => "a\\'b"
        '\d\\d' => "\\d\\\\d"
        not_null(z, n[1],) => 1
        {a: n[0] b: n[1]} => {"a":0,"b":1}
        n[-0] => 0
        n[-01] => 4
        n[3:99999999999] => [3,4]
        "#,
    );
}

#[test]
fn an_invalid_text_is_refused_at_its_place() {
    for (text, offset, problem) in [
        ("", 0, "ends too early"),
        ("a.", 2, "ends too early"),
        ("a.b-c", 3, "needs quotes"),
        ("é", 0, "needs quotes"),
        ("a = b", 2, "=="),
        ("a == 1", 5, "`1`"),
        ("a == `b`", 5, "JSON"),
        ("`1e999`", 0, "JSON"),
        (r"'a\\'", 0, "not closed"),
        (r#""\x""#, 0, "JSON string"),
        ("[a b]", 3, "comma"),
        ("[a,]", 3, "unexpected ']'"),
        ("(a,)", 2, "unexpected ','"),
        ("[ ]", 0, "empty list"),
        ("type(&a)", 5, "sort_by"),
        ("sort_by(a, b)", 0, "&expression"),
        ("a | lenght(@)", 4, "\"length\""),
        ("length(a, b)", 0, "1 argument, not 2"),
        ("merge()", 0, "at least 1"),
    ] {
        let error = Expression::parse(text).err().unwrap_or_else(|| panic!("{text}"));
        assert!(error.problem.contains(problem) && !error.is_unsupported, "{text}: {error}");
        assert_eq!(error.offset, offset, "{text}");
    }
    for name in ["random", "is_external_url", "x509_decode"] {
        assert!(Expression::parse(&format!("{name}(a)")).err().unwrap().is_unsupported);
    }
}

fn written(steps: Vec<Step>) -> String {
    let step = |step| match step {
        Step::Member(name) | Step::Key(name) => name.into_owned(),
        Step::Index(index) => index.to_string(),
    };
    Vec::from_iter(steps.into_iter().map(step)).join(".")
}

#[test]
fn only_names_and_indexes_are_a_chain() {
    let chain = |text| Expression::parse(text).unwrap().as_chain().map(written);
    assert_eq!(chain(r#"a."b c"[2].d[0][1]"#).unwrap(), "a.b c.2.d.0.1");
    for text in ["@", "a | b", "a[-1]", "a[*]", "a || b", "a.length(@)", "'a'"] {
        assert_eq!(chain(text), None, "{text}");
    }
}

#[test]
fn paths_are_followed_as_far_as_they_are_plain() {
    for (text, expected) in [
        ("a.b[3].c", "a.b.0.c"),
        ("a.b[].c[].d", "a.b.0.c.0.d"),
        ("a[].b[]", "a.0.b"),
        ("a[?b == 'x'].c | [0].d", "a.0.b a.0.c.d"),
        ("a.[b, c][].d", "a.b a.c"),
        ("length(a.b) > c || !d", "a.b c d"),
        ("a.*.b", "a"),
        ("sort_by(a, &b)[0].c", "a.0.b"),
        ("parse_json(a).b", "a"),
        ("`{}`.a", ""),
    ] {
        let paths = Expression::parse(text).unwrap().paths();
        assert_eq!(Vec::from_iter(paths.into_iter().map(written)).join(" "), expected, "{text}");
    }
}
