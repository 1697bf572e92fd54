//! Names that load lazily.

use doorward_jmespath::{Error, Evaluation, Expression, Root, Scope, Value};
use doorward_object::json::{Document, Json};
use doorward_object::work::{Account, Allowance, Meter};

struct Names<'a>(Json<'a>);

impl<'a> Scope<'a> for Names<'a> {
    fn get(&self, name: &str) -> Result<Option<Value<'a>>, Error> {
        match name {
            "lacking" => Err(Error::MissingKey("inner".to_owned())),
            "failing" => Err(Error::Failed("broken".to_owned())),
            "waiting" => Err(Error::Interrupted),
            _ => Ok(self.0.get(name).map(Value::from)),
        }
    }
}

/// Returns the result's type, and the text of the focus.
fn evaluate(text: &str) -> Result<(&'static str, Option<String>), Error> {
    let document = Document::parse(r#"{"a": {"b": [1, 2.0]}}"#).unwrap();
    let account = Account::new(Allowance::Full);
    let meter = Meter::new(&account);
    let evaluation = Evaluation::new(&meter, &account);
    let names = Names(document.root());
    let value = Expression::parse(text).unwrap().evaluate(Root::Scope(&names), &evaluation)?;
    Ok((value.type_name(), evaluation.focus.get().map(|json| json.raw().to_owned())))
}

#[test]
fn no_operator_hides_an_error_of_the_scope() {
    for shape in ["X || a", "X[]", "X[?a]", "X.*", "!X", "[X]", "type(X)[]", "a.b && X == a"] {
        let error = |name| evaluate(&shape.replace('X', name)).unwrap_err();
        assert!(matches!(error("lacking"), Error::MissingKey(key) if key == "inner"), "{shape}");
        assert!(matches!(error("failing"), Error::Failed(_)), "{shape}");
        assert!(matches!(error("waiting"), Error::Interrupted), "{shape}");
        assert!(evaluate(&shape.replace('X', "absent")).is_ok(), "{shape}");
    }
}

#[test]
fn a_scope_is_read_only_by_name() {
    assert!(matches!(evaluate("absent.b"), Err(Error::MissingKey(key)) if key == "absent"));
    assert_eq!(evaluate("@.a").unwrap().0, "object");
    assert_eq!(evaluate("a.b[?failing]").unwrap().0, "array");
    for text in ["@", "keys(@)[]", "*"] {
        assert!(matches!(evaluate(text), Err(Error::Failed(_))), "{text}");
    }
}

#[test]
fn the_focus_is_what_was_read_last() {
    assert_eq!(evaluate("to_string(a.b[1])").unwrap(), ("string", Some("2.0".to_owned())));
    assert_eq!(evaluate("'a'").unwrap().1, None);
}

#[test]
fn an_expression_can_be_shared_between_threads() {
    fn shared<T: Send + Sync>() {}
    shared::<Expression>();
}
