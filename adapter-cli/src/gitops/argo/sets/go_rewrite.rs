//! Rewrites a Go template so that helm gives the text that Argo CD would.
//!
//! The templates that it includes are in `go_helpers.tpl`.

use super::Unexpanded;
use super::context::MissingKey;
use super::go_syntax::{Command, Piece, Term};
use super::parameters::StringMaps;

/// A checked lookup repeats the expression before it, so nested ones would grow without this limit.
const MAX_REPEATED_BYTES: usize = 4_096;

/// The functions that only helm has, or that it defines in its own way.
const HELM_FUNCTIONS: &str = "include tpl required lookup toToml mustToToml fromToml toYamlPretty \
    mustToYaml fromJsonArray env expandenv getHostByName";
/// The functions whose result depends on the time, on the machine or on chance.
const UNSTEADY_FUNCTIONS: &str = "now ago date htmlDate randAlpha randAlphaNum randAscii \
    randNumeric randInt randBytes shuffle uuidv4 bcrypt htpasswd encryptAES genPrivateKey genCA \
    genCAWithKey genSelfSignedCert genSelfSignedCertWithKey genSignedCert genSignedCertWithKey";
/// The functions that refuse a map of strings in Argo CD, but would accept helm's copy of it.
const DICT_FUNCTIONS: &str = "hasKey get dig keys values pick omit pluck set unset merge \
    mergeOverwrite mustMerge mustMergeOverwrite";

fn is_among(function: &str, functions: &str) -> bool {
    functions.split_whitespace().any(|known| known == function)
}

pub(super) struct Rewriter {
    pub missing: MissingKey,
    pub string_maps: StringMaps,
}

impl Rewriter {
    pub fn template(&self, pieces: &[Piece<'_>]) -> Result<String, Unexpanded> {
        let mut source = String::new();
        for piece in pieces {
            match piece {
                Piece::Text(text) => {
                    // A last brace would join the braces of whatever follows.
                    match text.strip_suffix('{') {
                        Some(rest) => source.extend([rest, r#"{{ "{" }}"#]),
                        None => source.push_str(text),
                    }
                }
                Piece::Action(action) => {
                    let pipeline = self.pipeline(&action.pipeline)?;
                    source.extend(["{{ ", &action.lead.join(" "), " ", &pipeline, " }}"]);
                }
            }
        }
        Ok(source)
    }

    fn pipeline(&self, pipeline: &[Command<'_>]) -> Result<String, Unexpanded> {
        let commands = pipeline.iter().map(|command| self.command(command));
        Ok(commands.collect::<Result<Vec<_>, _>>()?.join(" | "))
    }

    fn command(&self, command: &[Term<'_>]) -> Result<String, Unexpanded> {
        let terms = command.iter().map(|term| self.term(term)).collect::<Result<Vec<_>, _>>()?;
        let [Term::Word(function), given @ ..] = command else { return Ok(terms.join(" ")) };
        let arguments = terms[1..].join(" ");
        let is_string_map = |term: &Term<'_>| match term {
            Term::Lookup { fields, .. } => self.string_maps.includes(fields),
            _ => false,
        };
        if given.iter().any(is_string_map) && is_among(function, DICT_FUNCTIONS) {
            return Err(Unexpanded::NotJudged(format!(
                "its Go template calls {function} on a map of strings"
            )));
        }
        Ok(match *function {
            "normalize" => format!(r#"include "normalize" {arguments}"#),
            "slugify" => format!(r#"list {arguments} | include "slugify""#),
            // Helm's versions of these return their error as if it were the result.
            "fromJson" => format!("mustFromJson {arguments}"),
            "fromYaml" | "fromYamlArray" => {
                format!(r#"{function} {arguments} | include "parsed" | mustFromJson"#)
            }
            "index" if given.first().is_some_and(is_string_map) => {
                format!(r#"index {arguments} | default """#)
            }
            _ => terms.join(" "),
        })
    }

    fn term(&self, term: &Term<'_>) -> Result<String, Unexpanded> {
        match term {
            Term::Word(word)
                if is_among(word, HELM_FUNCTIONS) || is_among(word, UNSTEADY_FUNCTIONS) =>
            {
                Err(Unexpanded::NotJudged(format!("its Go template calls {word}")))
            }
            Term::Word(text) | Term::Quoted(text) => Ok((*text).to_owned()),
            Term::Lookup { base, fields } => self.lookup(base, fields),
            Term::Group { pipeline, fields } => {
                self.lookup(&format!("({})", self.pipeline(pipeline)?), fields)
            }
        }
    }

    /// Helm always runs with `missingkey=zero`, so the other options are spelled out.
    fn lookup(&self, base: &str, fields: &[&str]) -> Result<String, Unexpanded> {
        let Some((_, parents)) = fields.split_last() else { return Ok(base.to_owned()) };
        let start = if base == "." { "" } else { base };
        let plain = format!("{start}.{}", fields.join("."));
        let is_strict = match self.missing {
            MissingKey::Zero if self.string_maps.includes(parents) => {
                return Ok(format!(r#"({plain} | default "")"#));
            }
            MissingKey::Zero => return Ok(plain),
            MissingKey::NoValue if parents.is_empty() => return Ok(plain),
            MissingKey::NoValue => false,
            MissingKey::Error => true,
        };
        if plain.len() > MAX_REPEATED_BYTES {
            return Err(Unexpanded::NotJudged("its Go template nests too many lookups".into()));
        }
        // In parentheses, a lookup in a missing map gives no value instead of failing.
        let lenient = format!("{}{start}.{})", "(".repeat(fields.len()), fields.join(")."));
        let keys = fields.join(r#"" ""#);
        Ok(format!(r#"(and (include "check" (list {is_strict} {base} "{keys}")) {lenient})"#))
    }
}
