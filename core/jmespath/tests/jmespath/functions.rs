//! The functions, the wildcards and the references to images.

use doorward_jmespath::{Image, wildcard_matches};
use doorward_object::work::{Account, Allowance, Meter};

use crate::{check, evaluate};

const INPUT: &str = r#"{"m": {"b": 1, "a": [2]}, "n": [3, 1, 2], "s": "hunter2",
    "l": [{"k": "b", "v": 1}, {"k": "a", "v": 2}, {"k": "b", "v": 0}], "yaml": "a: [yes, 010]\n"}"#;

#[test]
fn standard_functions() {
    check(
        INPUT,
        r#"
        [abs(`-1.5`), ceil(`1.2`), floor(`-1.2`), avg(n), max(n), min(l[].k)] => [1.5,2,-2,2,3,"a"]
        [contains(n, `1`), contains(s, 'nt'), contains(s, `2`), contains(l, l[1])] => [true,true,false,true]
        [starts_with(s, 'h'), ends_with(s, 'h'), length('é'), length(m)] => [true,false,1,2]
        [keys(m), values(m), merge(m, {b: s}).b] => [["b","a"],[1,[2]],"hunter2"]
        [sort(n), reverse(n), reverse('aé'), to_array(s), max(`[]`)] => [[1,2,3],[2,1,3],"éa",["hunter2"],null]
        [sort_by(l, &k)[].v, max_by(l, &k).v, min_by(l, &v).k] => [[2,1,0],1,"b"]
        sort_by([m], &no) => [{"a":[2],"b":1}]
        sort_by(l, &no) => fails
        sort([s, `1`]) => fails
        join('-', l[].k) => "b-a-b"
        join('-', n) => fails
        merge(m, no) => fails
        map(&to_number(@), ['1e2', '1_0', '0x1p4', ' 1', '1e999', '_1']) => [100,10,16,null,null,null]
        to_string([m, '<', `1e21`, `1e-7`]) => "[{\"a\":[2],\"b\":1},\"\\u003c\",1e+21,1e-7]"
        "#,
    );
}

#[test]
fn functions_on_strings_and_maps() {
    check(
        INPUT,
        r#"
        [compare('a', 'b'), equal_fold('Éſ', 'éS'), to_upper('éß'), to_lower('É')] => [-1,true,"Éß","é"]
        [replace('aaa', 'a', 'b', `2`), replace('aa', 'a', '', `-1`), replace_all('ab', '', '-')] => ["bba","","-a-b-"]
        [trim('abcba', 'ba'), trim_prefix('aab', 'a'), truncate('éab', `2`), truncate(s, `-1`)] => ["c","ab","éa",""]
        [split('a,,b', ','), split('aé', ''), split('', ','), split('', '')] => [["a","","b"],["a","é"],[""],[]]
        map(&path_canonicalize(@), ['/a//b/../../../c/', '../a/../..', 'a/..', '']) => ["/c","../..",".",""]
        [to_boolean('TRUE'), pattern_match('1?', `12`), regex_match('^\d+$', `12`)] => [true,true,true]
        regex_replace_all('(?P<x>a)(b)?', 'ab a', '${x}[$2]$1x$$') => "a[b]$ a[]$"
        regex_replace_all_literal('a*', 'baac', '$1') => "$1b$1c$1"
        regex_match('(', s) => fails
        [base64_encode('é'), base64_decode('w6k='), md5('')] => ["w6k=","é","d41d8cd98f00b204e9800998ecf8427e"]
        [truncate(sha1(''), `8`), truncate(sha256(''), `8`)] => ["da39a3ee","e3b0c442"]
        base64_decode('YQ') => fails
        [parse_json('{"a": 1.0}'), parse_yaml(yaml), parse_yaml('')] => [{"a":1},{"a":[true,8]},null]
        parse_json('') => fails
        [lookup(m, 'b'), lookup(m, 'no'), lookup(n, `1`), lookup(n, `-1`)] => [1,null,1,null]
        [items(m, 'k', 'v')[].k, items(n, 'k', 'v')[2]] => [["a","b"],{"k":2,"v":2}]
        object_from_lists(['a', `1`], [s]) => {"1":null,"a":"hunter2"}
        [label_match({b: `1`}, m), label_match({c: no}, m)] => [true,false]
        image_normalize('nginx') => "docker.io/nginx:latest"
        "#,
    );
}

#[test]
fn arithmetic_and_versions() {
    check(
        INPUT,
        r#"
        [add(`1`, `2`), add('1Gi', '512Mi'), add('1h', '90s'), add('0', '1Ki')] => [3,"1536Mi","1h1m30s","1Ki"]
        [subtract('1', '100m'), subtract('1s', '1001ms'), sum(['1k', '2k']), sum(n)] => ["900m","-1ms","3k",6]
        [multiply('1Gi', `1.5`), multiply(`2`, '45s'), round(`2.345`, `1`)] => ["1536Mi","1m30s",2.3]
        [divide('1Gi', '512Mi'), divide('1', `3`), divide('1.0', `3`), divide('1h', `8`)] => [2,"0","300m","7m30s"]
        [modulo(`-7`, `2`), modulo('5Ki', '2Ki'), modulo('1h', '7s')] => [-1,"1Ki","2s"]
        add('1h', '5m') => fails
        add('1', `1`) => fails
        divide('1', `0`) => fails
        modulo(`1.5`, `1`) => fails
        sum(`[]`) => fails
        map(&semver_compare('1.5.0', @), ['>= 1.2.0 <2.0.0', '<1.0.0 || 1.x', '1.x.x', '!1.5.0']) => [true,true,false,false]
        semver_compare('v1.5.0', '0.0.0') => true
        semver_compare('1.5.0', '^1.0.0') => fails
        "#,
    );
}

#[test]
fn times() {
    check(
        r#"{"t": "2021-01-02T03:04:05.5-07:00", "u": "2021-01-02T12:00:00Z"}"#,
        r#"
        [time_utc(t), time_add(t, '-4h')] => ["2021-01-02T10:04:05Z","2021-01-01T23:04:05-07:00"]
        [time_diff(t, u), time_since('2006', '2020', '2021')] => ["1h55m54.5s","8784h0m0s"]
        [time_before(t, u), time_after(t, u), time_between(t, t, u)] => [true,false,false]
        [time_to_cron(t), time_truncate(t, '1h')] => ["4 3 2 1 6","2021-01-02T03:00:00-07:00"]
        time_parse('Mon Jan _2 3:04PM 06 MST', 'fri FEB  5 12:30AM 69 CET') => "1969-02-05T00:30:00Z"
        time_parse('1', '86400') => "1970-01-02T00:00:00Z"
        time_parse('2006-01-02', '2021-02-29') => fails
        [time_after(time_now(), u), starts_with(time_since('', u, ''), '-')] => [true,false]
        "#,
    );
}

#[test]
fn no_message_shows_a_value() {
    for call in "abs(s);add(s, s);to_boolean(s);parse_json(s);base64_decode(s);time_utc(s);\
        regex_match(join('', [s, '(']), s);semver_compare(s, s);time_add('2021-01-02T03:04:05Z', s);\
        parse_yaml(join('', ['*', s]));image_normalize(join('', [s, ':']));sort_by(s, &a)"
        .split(';')
    {
        let message = evaluate(call, INPUT, Allowance::Full).unwrap_err().to_string();
        assert!(!message.contains("hunter"), "{message}");
    }
}

#[test]
fn a_wildcard_matches_the_whole_text() {
    let account = Account::new(Allowance::Full);
    for (pattern, text, expected) in [
        ("", "", true),
        ("", "a", false),
        ("**", "", true),
        ("a?", "a", false),
        ("a?c", "aéc", true),
        ("a.c", "abc", false),
        ("*ab*é", "aabéxé", true),
        ("*é", "éè", false),
        ("a*b", "a*cb", true),
    ] {
        assert_eq!(
            wildcard_matches(pattern, text, &Meter::new(&account)),
            Ok(expected),
            "{pattern}"
        );
    }
}

#[test]
fn an_image_has_kyvernos_parts() {
    let digest = format!("sha256:{}", "a".repeat(64));
    let parts = |text: &str| {
        Image::parse(text)
            .map(|image| [image.registry, image.path, image.name, image.tag].join(" "))
    };
    assert_eq!(parts("nginx").unwrap(), "docker.io nginx nginx latest");
    assert_eq!(parts("a/b:v1").unwrap(), "docker.io a/b b v1");
    assert_eq!(parts("localhost/a").unwrap(), "localhost a a latest");
    assert_eq!(parts("[::1]:5000/a__b/c:V").unwrap(), "[::1]:5000 a__b/c c V");
    let pinned = Image::parse(&format!("a.io/b@{digest}")).unwrap();
    assert_eq!(pinned.reference(), format!("a.io/b@{digest}"));
    assert_eq!(pinned.reference_with_tag(), "a.io/b:");
    for text in ["", "Nginx", "a:", "a//b", "a___b", "a:-1", "a@sha256:1", "a b", &"a".repeat(256)]
    {
        assert_eq!(parts(text), None, "{text}");
    }
}
