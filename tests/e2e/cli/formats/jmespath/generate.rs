//! Generates documents and expressions. It avoids the known differences from Kyverno.

use fastrand::Rng;
use serde_json::{Value, json};

/// Calls in which `E` stands for any expression, and the other capitals for one of `SAMPLES`.
const CALLS: &str = "abs(E);avg([N, N]);ceil(N);floor(N);contains(E, S);contains(E, N);length(E);\
    ends_with(S, S);starts_with(E, S);join(S, E);max(E);min(E);sort(E);not_null(E, E,);reverse(E);\
    map(&E, E);sort_by((E)[*], &E);min_by(E, &E);max_by(E, &E);to_array(E);to_number(E);\
    to_string(E);type(E);lookup(E, N);lookup(E, 'a');label_match(E, E)";

/// Calls that stand only at the top of an expression.
const TOP_CALLS: &str = "to_string(compare(S, S));equal_fold(S, S);replace(S, S, S, N);\
    replace_all(S, S, S);to_upper(S);to_lower(S);trim(S, S);trim_prefix(S, S);split(S, S);\
    truncate(S, N);regex_match(R, S);regex_match(R, N);regex_replace_all(R, S, X);\
    regex_replace_all('(?<n>a|b)', S, X);regex_replace_all_literal(R, S, X);pattern_match(W, S);\
    pattern_match(W, N);to_boolean(S);add(Q, Q);subtract(Q, Q);multiply(Q, N);multiply(N, Q);\
    divide(Q, Q);divide(Q, N);modulo(Q, Q);sum([Q, Q, Q]);round(N, N);base64_encode(S);\
    base64_decode(B);path_canonicalize(P);semver_compare(V, G);parse_json(Y);parse_yaml(Y);\
    items(E, 'k', S);object_from_lists([S, N], E);merge({a: E}, {a: E b: E});image_normalize(I);\
    md5(S);sha1(S);sha256(S);to_number(F);to_string([S, N]);sort([S, S, S]);time_add(T, D);\
    time_diff(T, T);time_before(T, T);time_after(T, T);time_between(T, T, T);time_to_cron(T);\
    time_truncate(T, D);time_utc(T);time_parse(L);time_parse(L);time_since('', T, T)";

/// A letter, the most parts that one string joins, and the parts.
const SAMPLES: [(char, usize, &str); 13] = [
    ('S', 3, "a;b;ab;;A;é;É;ß;ſ; ;1;.;<;\\d;\\';true;False;İ;\n"),
    ('R', 3, "a;(a);(b+);.;a*;(a|ab)?;^;$;\\b;[^a];(;\\d+;(?i)É;;(.)(.)"),
    ('X', 3, "$1;${1};$n;${n}x;$$;$;$0;$2;x;$01;${;-;$9"),
    ('W', 4, "*;?;a;b;é;.;1;"),
    ('B', 2, "YQ==;YWJj;YR==;YQ;\n;=;;w6k="),
    ('P', 6, "/;/;..;.;a;b/;../;"),
    ('V', 1, "1.2.3;1.0.0;2.0.0;1.2.3-rc.1;1.2.3+b;v1.2.3;1.2;0.0.0;1.3.0;1.2.3-01"),
    (
        'G',
        3,
        ">=1.2.3 ;<2.0.0 ;> 1.2.x ;1.x ;!1.2.3 ;|| ;<=1.x.x ;==1.2.3-rc.1 ;!=2.x ;! ;~1.0.0;1.2",
    ),
    (
        'Y',
        1,
        "{\"a\": [1, 2.50]};[1,;a: yes;- 010\n- 0x1f;;null;1e3;a: &x [1]\nb: *x;a: 1\n---\nb;{1: ~}",
    ),
    (
        'I',
        4,
        "a;a/;b.io/;localhost/;h:5000/;A/;x_y.z/;:v1;c__d;-;e--f;[::1]/;.;@sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa",
    ),
    ('F', 3, "1;0;.;-;+;e2;_;0x;p1;f; ;5"),
    ('D', 2, "1h;-90m;1.5s;0;24h;7ms;3us;1d;100000h"),
    (
        'T',
        1,
        "2021-01-02T03:04:05Z;2021-01-02T03:04:05.5+05:30;2020-02-29T23:59:59-07:00;2021-02-29T00:00:00Z;0001-01-01T00:00:00Z;1969-12-31T3:00:00,25Z;2021-01-02;2021-01-02T03:04:05+24:00",
    ),
];

const NUMBERS: &str = "0;1;2;3;-1;0.5;1.5;-2.5;10;1000;0.125;123456789;2500000";
const AMOUNTS: &str = "'1Gi';'512Mi';'1.5Gi';'100m';'1.50';'0';'3';'2k';'1e3';'12e6';'-5M';'7Ki';\
    '1h';'90s';'1h30m';'1.5ms';'0s';'x';`2`;`7`;`0.5`;`0`;`null`";

/// The fields of a layout, each with texts that it may or may not read.
const LAYOUTS: &str = "2006=2021,0000,21;06=68,69;01=02,2,13;1=2,12;Jan=feb,Foo;January=March;\
    02=03,31;2=3,30;_2= 3,13;002=034,366;__2= 34,60;15=7,23,24;03=12,01;3=0,11;04=05,60;4=5;\
    05=06,06.25;5=6;05.000=06.123,06.1;05.999=06,06.5;PM=AM,PM;pm=pm;Mon=tue;Monday=Friday;\
    MST=UTC,CEST,GMT+3,GMT,+03,Ab;Z07:00=Z,-01:30;-0700=+0100,Z;Z07=+02;-07:00:00=+01:02:03;T=T";

pub(super) struct Generator {
    random: Rng,
    /// Go visits a map in a random order, so `*`, `keys` and `values` get only maps of one entry.
    is_narrow: bool,
}

impl Generator {
    pub(super) fn new(seed: u64) -> Self {
        Self { random: Rng::with_seed(seed), is_narrow: false }
    }

    fn pick(&mut self, choices: &'static str) -> &'static str {
        self.random.choice(Vec::from_iter(choices.split(';'))).unwrap()
    }

    pub(super) fn document(&mut self) -> String {
        self.is_narrow = !self.is_narrow;
        self.map(4).to_string()
    }

    fn map(&mut self, depth: usize) -> Value {
        let keys = if self.is_narrow { &["a"][..] } else { &["a", "b"] };
        Value::from_iter(keys.iter().map(|key| (*key, self.value(depth))))
    }

    fn value(&mut self, depth: usize) -> Value {
        match self.random.usize(if depth > 2 { 3 } else { 0 }..if depth == 0 { 3 } else { 7 }) {
            0 => json!(self.random.i8(-1..4)),
            1 => json!(self.pick(";a;b;é\n;1")),
            2 => self.pick("null;true;false;[];{}").parse().unwrap(),
            3 | 4 => Value::from_iter((0..self.random.usize(1..4)).map(|_| self.value(depth - 1))),
            _ => self.map(depth - 1),
        }
    }

    pub(super) fn case(&mut self) -> String {
        let call = self.pick(TOP_CALLS);
        if self.random.bool() { self.filled(call, 1) } else { self.expression(2) }
    }

    fn expression(&mut self, depth: usize) -> String {
        let shape = match self.random.usize(..if depth == 0 { 6 } else { 10 }) {
            0..5 => self.pick("a;a;a;b;c;@;\"a\";!a;[0];[*];[]"),
            5 => self.pick("S;N;`[3, 1, 2]`;`[{\"a\": 2}, {\"a\": 1}]`;`[\"b\", \"a\"]`;`null`"),
            6 | 7 => self.pick(CALLS),
            8 if self.is_narrow => self.pick("*;keys(E);values(E)"),
            _ => self.pick("(E);!(E);[E, E];{a: E};[?E]"),
        };
        let mut text = self.filled(shape, depth);
        for _ in 0..self.random.usize(..5).saturating_sub(usize::from(depth < 2)) {
            let suffix = match self.random.usize(..if depth == 0 { 6 } else { 9 }) {
                0..3 => self.pick(".a;.a;.a;.b;.c"),
                3 if self.is_narrow => ".*",
                3..6 => self.pick("[0];[-1];[-0];[*];[];[];[1:];[::-1];[:-1];[2:0:-2];[-9::2]"),
                6 => self.pick(".{a: E};.[E];[?E];[?E];.type(@);.to_array(@);.length(@)"),
                _ => self.pick(" | E; || E; && E; == E; != E; < E; >= E"),
            };
            text += &self.filled(suffix, depth);
        }
        text
    }

    fn filled(&mut self, shape: &str, depth: usize) -> String {
        let fill = |letter: char| match letter {
            'E' => self.expression(depth - 1),
            'N' => format!("`{}`", self.pick(NUMBERS)),
            'Q' => self.pick(AMOUNTS).to_owned(),
            'L' => self.layout_and_time(),
            _ => match SAMPLES.iter().find(|(name, ..)| *name == letter) {
                Some(&(_, most, parts)) => {
                    let count = self.random.usize(1..=most);
                    format!("'{}'", String::from_iter((0..count).map(|_| self.pick(parts))))
                }
                None => letter.to_string(),
            },
        };
        shape.chars().map(fill).collect()
    }

    fn layout_and_time(&mut self) -> String {
        let mut layout = String::new();
        let mut time = String::new();
        for _ in 0..self.random.usize(1..5) {
            let (field, texts) = self.pick(LAYOUTS).split_once('=').unwrap();
            let separator = self.pick(" ;/;;, ");
            layout.extend([field, separator]);
            time.extend([self.random.choice(Vec::from_iter(texts.split(','))).unwrap(), separator]);
        }
        format!("'{layout}', '{time}'")
    }
}
