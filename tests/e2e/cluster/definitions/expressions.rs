//! Random schemas with random bounds, and random rules for them.

use fastrand::Rng;
use serde_json::{Value, json};

/// The forms of an expression, by the letter of its type. In a form, `$` and a letter stand for
/// another expression. The first letter of a loop's variable is that of its type, in lower case.
///
/// The types are Bool, Int, String, Dynamic, Time, List of strings, list of Numbers, Map of strings,
/// Object, list of objects (Kids), and any type at all (X).
const FORMS: [(char, &str); 11] = [
    (
        'B',
        "$B && $B; ($B || $B); !($B); ($B ? $B : $B); $S == $S; $S != $S; $S < $S; $I == $I; $I >= $I; \
        $O == $O; $L == $L; $M != $M; $D == $S; $D < $D; $T < $T; $X == $X; $X != null; has($O.name); has($M.a); \
        $S in $L; $I in $N; $S in $M; $S in $D; $S.contains($S); $S.startsWith($S); $S.endsWith('a'); \
        $S.matches('^[a-z]+$'); $S.matches($S); matches($S, 'a+'); $L.all(s, $B); $L.exists(s2, $B); \
        $K.all(o, $B); $K.exists(o2, $B); $K.exists_one(o3, $B); $K.all(o, o.tags.all(s, $B)); $N.all(i, $B); \
        $M.all(s, $B); $M.all(s, s2, $B); $L.exists(i, s, $B); $K.existsOne(i, o, $B); $D.all(d, $B); \
        type($D) == string; type($X) == type($X); type($X) == google.protobuf.Timestamp; $L.isSorted(); $N.isSorted(); \
        sets.contains($L, $L); sets.equivalent($N, $N); sets.intersects($L, $L); isIP($S); isCIDR($S); isURL($S); \
        ip.isCanonical($S); cidr($S).containsIP($S); cidr($S).containsCIDR(cidr($S)); ip($S) == cidr($S).ip(); \
        ip($S) != ip($S); url($S) == url($S); isQuantity($S); quantity($S) == quantity($D); isSemver($S, true); \
        quantity($S).isLessThan(quantity('1')); semver($S) == semver($S); format.dns1123Label().validate($S).hasValue(); \
        format.uri() == format.uuid(); $O.?name.hasValue(); $O.?count == optional.of($I); $O.?name == $O.?text; \
        $O.?tags.optMap(l, $B).orValue(true); $O.?name.optFlatMap(s, optional.of($I)) == optional.none(); \
        $O.raw == bytes($S); $O.raw + $O.raw > b'a'; $O.wait > duration('1s'); $O.share > 1; $O.on; $O.open == 1; \
        $O.?inner.name.hasValue(); $X.size() > 0; $X in $X; !!$O.on; true",
    ),
    (
        'I',
        "size($S); $L.size(); size($M); ($I + $I); $I * -2; int($D); $N.sum(); $N.max(); $N[$I]; $S.indexOf($S); \
        $L.indexOf($S); $D.lastIndexOf($S); $O.count; $O.count; $T.getHours(); ($B ? $I : $I); ip($S).family()",
    ),
    (
        'S',
        "$O.name; $O.name; $O.text; $O.mode; $O.__namespace__; $O.namespace; $O.a__dash__b; ($S + $S); ($D + $S); \
        $S.lowerAscii(); $S.trim(); $S.substring(1); $S.charAt(0); $S.replace($S, $S); $S.replace('ab', 'xyz'); \
        $S.find('a+'); $L.join(); $L.join($S); $L[$I]; $L.min(); $M[$S]; $M.a; string($I); string($D); string($S); \
        string($O.raw); '%s: %d'.format([$X, $I]); strings.quote($S); ($B ? $S : $S); $O.?name.orValue($S); \
        $M[?$S].orValue(''); url($S).getHost(); $L.first().value()",
    ),
    ('D', "$O.port; $O.port; dyn($X); ($D + $D); dyn($L)[0]; dyn($O).name"),
    ('T', "$O.since; ($T + $O.wait); timestamp($S)"),
    (
        'L',
        "$O.tags; $O.tags; $O.tags; [$S, $S]; [?$O.?name]; ($L + $L); $S.split('/'); $S.split(',', 3); $S.findAll('a'); \
        $L.filter(s, $B); $K.map(o, $S); $K.map(o2, $B, $S); $M.map(s, $S); $M.filter(s2, $B); \
        $L.transformList(i, s, $S); $M.transformList(s, s2, $B, $S); ($B ? $L : $L); $O.?tags.orValue([])",
    ),
    ('N', "$O.counts; $O.counts; [1, $I]; $L.map(s, $I); $N.filter(i, $B); ($N + $N)"),
    (
        'M',
        "$O.labels; $O.labels; {'a': $S, $S: 'b'}; $M.transformMap(s, s2, $S); $L.transformMapEntry(i, s, $B, {s: $S})",
    ),
    ('O', "$K[0]; $O.inner"),
    ('K', "$O.kids; $O.kids; $O.kids; $O.kids; $K.filter(o, $B); [$O]"),
    ('X', "$B; $I; $S; $D; $T; $L; $N; $M; $O; $K"),
];

/// What stands for each type where no deeper expression may, if no variable has the type.
const PLAIN: [(char, &str); 10] = [
    ('B', "true"),
    ('I', "1; $O.count"),
    ('S', "'abc'; $O.name; $O.text"),
    ('D', "$O.port"),
    ('T', "$O.since"),
    ('L', "$O.tags"),
    ('N', "$O.counts"),
    ('M', "$O.labels"),
    ('K', "$O.kids"),
    ('X', "$S; $I; $O"),
];

/// The members of an object that can carry a rule themselves, with their types.
pub const SUBJECTS: [(&str, char); 6] =
    [("name", 'S'), ("port", 'D'), ("tags", 'L'), ("counts", 'N'), ("labels", 'M'), ("kids", 'K')];

/// The schema of an object with a member of every type. `depth` more levels of objects lie within it.
pub fn object(random: &mut Rng, depth: usize) -> Value {
    let string = |random: &mut Rng| bounded(random, json!({"type": "string"}), "maxLength");
    let list = |random: &mut Rng, items: Value| {
        bounded(random, json!({"type": "array", "items": items}), "maxItems")
    };
    let tag = string(random);
    let labels = json!({"type": "object", "additionalProperties": string(random)});
    let mut properties = json!({
        "name": string(random), "text": string(random), "namespace": string(random), "a-b": string(random),
        "mode": {"type": "string", "enum": ["on", "a longer choice"]},
        "raw": bounded(random, json!({"type": "string", "format": "byte"}), "maxLength"),
        "port": bounded(random, json!({"x-kubernetes-int-or-string": true}), "maxLength"),
        "since": {"type": "string", "format": if random.bool() { "date" } else { "date-time" }},
        "wait": {"type": "string", "format": "duration"},
        "count": {"type": "integer", "default": 1}, "share": {"type": "number"}, "on": {"type": "boolean"},
        "open": {"x-kubernetes-preserve-unknown-fields": true},
        "tags": list(random, tag), "counts": list(random, json!({"type": "integer"})),
        "labels": bounded(random, labels, "maxProperties"),
    });
    if depth > 0 {
        let kid = object(random, depth - 1);
        properties["kids"] = list(random, kid);
        properties["inner"] = object(random, 0);
    }
    let required =
        ["name", "count", "on", "since", "tags", "open"].into_iter().filter(|_| random.bool());
    json!({"type": "object", "required": Vec::from_iter(required), "properties": properties})
}

fn bounded(random: &mut Rng, mut schema: Value, keyword: &str) -> Value {
    if random.u8(..8) > 0 {
        schema[keyword] = random.u32(..if keyword == "maxLength" { 200 } else { 30 }).into();
    }
    schema
}

/// Writes one expression.
pub struct Writer<'a> {
    random: &'a mut Rng,
    /// The names in scope, with their types.
    variables: Vec<(&'static str, char)>,
}

impl<'a> Writer<'a> {
    /// `subject` is the type of `self`.
    pub fn new(random: &'a mut Rng, subject: char) -> Self {
        Self { random, variables: vec![("self", subject)] }
    }

    /// Is `None` if the expression came to need an object, and there is none.
    pub fn expression(&mut self, of: char, depth: usize) -> Option<String> {
        let fitting = Vec::from_iter(self.variables.iter().filter(|(_, own)| *own == of));
        let wants_variable = depth == 0 || self.random.u8(..8) < if of == 'O' { 7 } else { 3 };
        if let Some((name, _)) = self.random.choice(fitting).filter(|_| wants_variable) {
            return Some((*name).to_owned());
        }
        let table = if depth == 0 { &PLAIN[..] } else { &FORMS[..] };
        let (_, forms) = table.iter().find(|(own, _)| *own == of)?;
        let form = self.random.choice(Vec::from_iter(forms.split("; ")))?;
        let outer = self.variables.len();
        let written = self.fill(form, depth.saturating_sub(1));
        self.variables.truncate(outer);
        written
    }

    fn fill(&mut self, form: &'static str, depth: usize) -> Option<String> {
        let mut written = String::new();
        for (index, part) in form.split('$').enumerate() {
            let text = match part.chars().next() {
                Some(of) if index > 0 && of.is_ascii_uppercase() => {
                    written += &self.expression(of, depth)?;
                    &part[1..]
                }
                _ if index > 0 => {
                    written.push('$');
                    part
                }
                _ => part,
            };
            written += text;
            let names = text.split(['(', ' ']).filter_map(|word| word.strip_suffix(','));
            for name in names.filter(|name| name.len() <= 2) {
                let letter = name.chars().next().filter(char::is_ascii_lowercase);
                self.variables.extend(letter.map(|letter| (name, letter.to_ascii_uppercase())));
            }
        }
        Some(written)
    }
}
