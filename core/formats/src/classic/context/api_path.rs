//! The `urlPath` of an `apiCall`, as a get or a list of one resource.

use std::borrow::Cow;

use doorward_object::json::Json;
use doorward_object::kubernetes::{LabelSelector, Operator};
use doorward_object::schema::TypeName;
use percent_encoding::percent_decode_str;

pub(super) struct ApiPath<'t> {
    /// It has the plural in the place of the kind.
    pub of: TypeName<'t>,
    pub namespace: Option<&'t str>,
    pub name: Option<&'t str>,
    pub labels: Cow<'t, str>,
    fields: Cow<'t, str>,
}

impl<'t> ApiPath<'t> {
    /// Returns `None` for any other call, such as one of a subresource or of discovery.
    pub(super) fn parse(url: &'t str) -> Option<Self> {
        let (path, query) = url.trim().split_once('?').unwrap_or((url.trim(), ""));
        let steps = Vec::from_iter(path.trim_matches('/').splitn(8, '/'));
        let (group, version, rest) = match &steps[..] {
            ["api", version, rest @ ..] => ("", version, rest),
            ["apis", group, version, rest @ ..] => (*group, version, rest),
            _ => return None,
        };
        let (namespace, kind, name) = match *rest {
            [plural] => (None, plural, None),
            [plural, name] => (None, plural, Some(name)),
            ["namespaces", namespace, plural] => (Some(namespace), plural, None),
            ["namespaces", namespace, plural, name] => (Some(namespace), plural, Some(name)),
            _ => return None,
        };
        let of = TypeName { group, version, kind };
        let mut path = Self { of, namespace, name, labels: "".into(), fields: "".into() };
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            let (key, value) = parameter.split_once('=')?;
            let value = percent_decode_str(value).decode_utf8().ok()?;
            match key {
                "labelSelector" => path.labels = value,
                "fieldSelector" => path.fields = value,
                _ => return None,
            }
        }
        Some(path)
    }

    /// Reads a selector such as `a=b,c notin (d,e),!f`.
    pub(super) fn selector(&self) -> Option<LabelSelector> {
        let mut is_in_set = false;
        let labels = self.labels.replace('+', " ");
        let terms = labels.split(|character| {
            is_in_set = character == '(' || is_in_set && character != ')';
            character == ',' && !is_in_set
        });
        let mut selector = LabelSelector::default();
        for term in terms.map(str::trim).filter(|term| !term.is_empty()) {
            let (key, operator, values) = if let Some((head, set)) =
                term.strip_suffix(')').and_then(|term| term.split_once('('))
            {
                let values = Vec::from_iter(set.split(',').map(str::trim));
                match head.trim_end().rsplit_once(' ')? {
                    (key, "in") => (key, Operator::In, values),
                    (key, "notin") => (key, Operator::NotIn, values),
                    _ => return None,
                }
            } else if let Some((key, is_equal, value)) = comparison(term) {
                (key, if is_equal { Operator::In } else { Operator::NotIn }, vec![value])
            } else {
                term.strip_prefix('!').map_or((term, Operator::Exists, Vec::new()), |key| {
                    (key, Operator::DoesNotExist, Vec::new())
                })
            };
            selector = selector.and(key.trim(), operator, &values);
        }
        selector.problem().is_none().then_some(selector)
    }

    /// Whether each term of the `fieldSelector` compares a field with a value.
    pub(super) fn has_valid_fields(&self) -> bool {
        self.fields.split(',').all(|term| term.is_empty() || comparison(term).is_some())
    }

    /// Whether the object has the fields that the path asks for.
    pub(super) fn selects(&self, object: Json<'_>) -> bool {
        self.fields.split(',').filter_map(comparison).all(|(key, is_equal, value)| {
            let found = object.find(&Vec::from_iter(key.split('.')));
            let text =
                found.map(|found| found.as_str().unwrap_or(found.raw().into())).unwrap_or_default();
            (text == value) == is_equal
        })
    }
}

fn comparison(term: &str) -> Option<(&str, bool, &str)> {
    let (key, value) = term.split_once('=')?;
    Some((
        key.trim_end_matches('!').trim(),
        !key.ends_with('!'),
        value.trim_start_matches('=').trim(),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_get_or_a_list_is_read() {
        let parts = |url| {
            ApiPath::parse(url).map(|path| (path.of.group, path.of.kind, path.namespace, path.name))
        };
        assert_eq!(parts("/api/v1/namespaces/a"), Some(("", "namespaces", None, Some("a"))));
        assert_eq!(
            parts("/apis/apps/v1/namespaces/a/deployments/"),
            Some(("apps", "deployments", Some("a"), None))
        );
        for other in
            ["/version", "/apis/apps/v1", "/api/v1/namespaces/a/pods/b/log", "/api/v1/pods?watch=1"]
        {
            assert_eq!(parts(other), None, "{other}");
        }
    }

    #[test]
    fn a_selector_has_every_operator() {
        let selector = ApiPath::parse("/api/v1/pods?labelSelector=a%3Db,c+notin+(d,e),!f,g!=h,a")
            .unwrap()
            .selector()
            .unwrap();
        let with = |labels: &'static [(&str, &str)]| {
            selector.matches(|key| {
                labels.iter().find(|(own, _)| *own == key).map(|(_, value)| (*value).into())
            })
        };
        assert!(with(&[("a", "b")]));
        assert!(
            ![
                &[("a", "b"), ("c", "e")][..],
                &[("a", "b"), ("f", "")],
                &[("a", "b"), ("g", "h")],
                &[]
            ]
            .into_iter()
            .any(with)
        );
    }
}
