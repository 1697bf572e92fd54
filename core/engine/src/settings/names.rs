//! Checks the policy names in the settings against the policies that are loaded.

use std::collections::BTreeSet;

use doorward_object::json::FieldPath;
use doorward_object::text;

use super::{Settings, SetupError, overrides};

/// Settings for a policy that is not loaded.
pub struct IdleSettings {
    /// The name or the pattern that the settings are given for.
    pub policy: String,
    /// The place of the settings, and what is wrong.
    pub warning: String,
}

impl Settings {
    /// Fails if `overrides` has the exact name of a policy that is not in `known`. A running server
    /// only warns of that, because the policy's ConfigMap may have been deleted since.
    #[doc(hidden)]
    pub fn check_overridden(&self, known: &[&str]) -> Result<(), SetupError> {
        for name in self.keys.overrides.keys().filter(|name| !overrides::is_pattern(name)) {
            let path = FieldPath::from(["overrides"]).member(name.clone());
            self.check_known(path, name, known, "The override would do nothing")?;
        }
        Ok(())
    }

    /// The keys of a top-level map, with those that ConfigMaps have added.
    fn keys_of(&self, section: &'static str) -> BTreeSet<String> {
        let value = self.values_along(&[section].into()).next();
        let table = value.and_then(|value| value.clone().into_table().ok());
        table.into_iter().flatten().map(|(name, _)| name).collect()
    }

    pub(super) fn check_known(
        &self,
        path: FieldPath,
        name: &str,
        known: &[&str],
        advice: &str,
    ) -> Result<(), SetupError> {
        if known.contains(&name) {
            return Ok(());
        }
        let unknown = text::unknown("policy", name, known.iter().copied());
        Err(self.error_at(path, format_args!("{unknown}. {advice}")))
    }
}

#[doc(hidden)]
impl Settings {
    /// Fails if `enable` names a policy that is not in `known`.
    pub fn check_enabled(&self, known: &[&str]) -> Result<(), SetupError> {
        for (place, name) in self.keys.enable.iter().flatten().enumerate() {
            let path = FieldPath::from(["enable"]).index(place);
            self.check_known(path, name, known, "A CEL policy is on once it is loaded")?;
        }
        Ok(())
    }

    /// Fails if `policies` or `overrides` names a policy that is not in `known`. Where policies come
    /// and go with ConfigMaps or objects, only a misspelt name fails, and the others give warnings.
    pub fn check_configured(&self, known: &[&str]) -> Result<Vec<IdleSettings>, SetupError> {
        let mut warnings = Vec::new();
        if self.is_narrowed || self.lacks_config_maps() {
            return Ok(warnings);
        }
        for section in ["policies", "overrides"] {
            let names = self.keys_of(section);
            for name in &names {
                let path = FieldPath::from([section]).member(name.clone());
                if section == "overrides" && overrides::is_pattern(name) {
                    if name != "*" && !known.iter().any(|policy| overrides::matches(name, policy)) {
                        let warning = self.error_at(path, "it matches no policy").to_string();
                        warnings.push(IdleSettings { policy: name.clone(), warning });
                    }
                } else if !self.has_config_maps && self.keys.policy_objects.is_none() {
                    let advice = "A CEL policy must be loaded with --policies or policy_files";
                    self.check_known(path, name, known, advice)?;
                } else if let Some(warning) = self.check_awaited(section, name, &names, known)? {
                    warnings.push(IdleSettings { policy: name.clone(), warning });
                }
            }
        }
        Ok(warnings)
    }

    /// Returns the check that `check_configured` applies to a name that a ConfigMap has settings for.
    pub fn check_each_configured<'a>(
        &'a self,
        known: &'a [&str],
    ) -> impl Fn(&str) -> Result<Option<String>, SetupError> + 'a {
        let names = self.keys_of("policies");
        move |name| self.check_awaited("policies", name, &names, known)
    }

    /// Checks a name whose policy may yet come with a ConfigMap, and returns a warning if it is not
    /// there. `names` are all keys of the section.
    fn check_awaited(
        &self,
        section: &'static str,
        name: &str,
        names: &BTreeSet<String>,
        known: &[&str],
    ) -> Result<Option<String>, SetupError> {
        let path = FieldPath::from([section]).member(name.to_owned());
        let Err(unknown) =
            self.check_known(path.clone(), name, known, "These settings count once it is loaded")
        else {
            return Ok(None);
        };
        let mut without_settings = known.iter().filter(|known| !names.contains(**known));
        match without_settings.find(|known| is_misspelling(name, known)) {
            Some(meant) => Err(self.error_at(path, format_args!(
                "no policy has this name, and the policy {meant} would run without these settings. Mend the name, or add and remove settings together with their policy"
            ))),
            None => Ok(Some(unknown.to_string())),
        }
    }
}

/// Whether `given` looks like a slip of the hand for `known`. Names of a series do not, such as
/// `team-a` beside `team-b`, or `limits-v2` beside `limits`.
fn is_misspelling(given: &str, known: &str) -> bool {
    let given = given.to_lowercase().replace(['_', ' '], "-");
    let stem = |name: &str| {
        let words = name.split(['-', '.', '/']).filter(|word| word.len() > 2);
        String::from_iter(words.flat_map(str::chars).filter(|letter| !letter.is_ascii_digit()))
    };
    let slips = if known.len() < 8 { 1 } else { 2 };
    let is_cut_short = known.strip_prefix(&given).is_some_and(|rest| rest.starts_with('-'));
    let is_near =
        given.len().abs_diff(known.len()) <= slips && strsim::osa_distance(&given, known) <= slips;
    given.replace('-', "") == known.replace('-', "")
        || (is_cut_short || is_near) && stem(&given) != stem(known)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_is_told_from_another_name() {
        for given in ["team-lable", "team-labels", "Team_Label", "teamlabel", "tem-label", "team"] {
            assert!(is_misspelling(given, "team-label"), "{given}");
        }
        for (given, known) in [
            ("team-a", "team-b"),
            ("limits-v2", "limits-v1"),
            ("limits-2", "limits"),
            ("limits", "limits-v2"),
            ("team-owner", "team-label"),
        ] {
            assert!(!is_misspelling(given, known), "{given}");
        }
    }
}
