//! Warnings about the containers of a pod.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::whole_bytes;
use crate::field::Field;
use crate::kubernetes::container::all_containers;
use crate::text;

pub(super) fn check(spec: Field<'_>) {
    let mut bindings: HashMap<_, Bindings<'_>> = HashMap::new();
    let mut port_names = HashSet::new();
    for container in all_containers(spec) {
        amounts(container.get("resources").get("limits"));
        amounts(container.get("resources").get("requests"));
        variables(container.get("env"));
        for port in container.get("ports").items() {
            if let Some(number) = port.get("containerPort").as_i64() {
                bindings.entry((number, port.get("protocol").text())).or_default().add(port);
            }
            let name = port.get("name").text();
            if let Some(name) = port_names.replace(name).filter(|name| !name.is_empty()) {
                port.get("name").invalid(format_args!(
                    "{} also names an earlier port of the pod, which is the one that Services use",
                    text::quoted(&name)
                ));
            }
        }
    }
}

/// Checks a map of resources.
pub(super) fn amounts(map: Field<'_>) {
    for name in ["memory", "ephemeral-storage"] {
        whole_bytes(map.key(name));
    }
}

fn variables(env: Field<'_>) {
    let mut seen = HashSet::new();
    for variable in env.items() {
        let Some(name) = seen.replace(variable.get("name").text()) else { continue };
        // A value such as `$(PATH):/opt/bin` builds on the earlier one, and so does not hide it.
        let reference = format!("$({name})");
        let value = variable.get("value").text();
        if value == reference || !value.contains(&reference) {
            variable.invalid(format_args!("hides the earlier variable {}", text::quoted(&name)));
        }
    }
}

/// The places on the host to which one port of a pod is bound so far. The host port 0 stands for
/// none.
#[derive(Default)]
struct Bindings<'a>(HashMap<i64, HashSet<Cow<'a, str>>>);

impl<'a> Bindings<'a> {
    fn add(&mut self, port: Field<'a>) {
        let address = port.get("hostIP").text();
        let number = port.get("hostPort").as_i64().unwrap_or(0);
        if number == 0 && !address.is_empty() {
            port.get("hostIP").invalid("has no effect without a hostPort");
        }
        if let Some(clash) = self.clash(number, &address) {
            port.invalid(format_args!(
                "has the containerPort and protocol of an earlier port of the pod{clash}"
            ));
        }
        self.0.entry(number).or_default().insert(address);
    }

    /// The end of the warning about another binding, unless that is plainly a different one.
    fn clash(&self, number: i64, address: &str) -> Option<&'static str> {
        let on_same_port = self.0.get(&number);
        if on_same_port.is_some_and(|addresses| addresses.contains(address)) {
            Some("")
        } else if self.0.contains_key(&0) || number == 0 && !self.0.is_empty() {
            Some(", and one of them has no hostPort")
        } else if on_same_port.is_some_and(|addresses| address.is_empty() || addresses.contains(""))
        {
            Some(", and only one of them has a hostIP for their hostPort")
        } else {
            None
        }
    }
}
