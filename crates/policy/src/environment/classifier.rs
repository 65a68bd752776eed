//! Tells a secret from a setting, by the policy's lists and by the caller's own secret values.

use std::ffi::OsString;
use std::ops::Range;

use super::rules::Rules;
use super::values::Values;
use crate::{Class, Error, Secret, class};

/// What both a [`Selection`](crate::Selection) and a [`Redactor`](crate::Redactor) go by.
pub(crate) struct Classifier {
    pub(crate) rules: Rules,
    pub(super) never_values: Values,
    secret_values: Values,
    /// The value of every variable that is a secret or `never` in its own right.
    pub(super) sensitive: Vec<Secret>,
}

impl Classifier {
    /// Also returns the class of each of the `offered` variables, in their order.
    pub(super) fn new(
        rules: Rules,
        offered: &[(OsString, Secret)],
    ) -> Result<(Self, Vec<Class>), Error> {
        let own_class = |(name, value): &(OsString, Secret)| match rules.class_by_name(name) {
            Class::Handle | Class::Ordinary if class::credential_in(value.expose()).is_some() => {
                Class::Secret
            }
            class => class,
        };
        let own: Vec<Class> = offered.iter().map(own_class).collect();
        let classed = || offered.iter().map(|(_, value)| value).zip(own.iter().copied());
        let values_of = |wanted: Class| {
            classed().filter_map(move |(value, class)| (class == wanted).then_some(value))
        };
        let classifier = Self {
            never_values: Values::new(values_of(Class::Never))?,
            secret_values: Values::new(values_of(Class::Secret))?,
            sensitive: values_of(Class::Never).chain(values_of(Class::Secret)).cloned().collect(),
            rules,
        };
        let classes = classed().map(|(value, own)| classifier.by_value(own, value.expose()));
        let classes = classes.collect();
        Ok((classifier, classes))
    }

    /// Where `text` holds one of the caller's secrets. `ignore_words` spares those such as `postgres`.
    pub(crate) fn find_in(&self, text: &[u8], ignore_words: bool) -> Option<Range<usize>> {
        let secret = || self.secret_values.find(text, ignore_words || text.starts_with(b"/"));
        self.never_values.find(text, false).or_else(secret)
    }

    /// The class of something that holds `value`, and would otherwise be of the class `own`.
    pub(crate) fn by_value(&self, own: Class, value: &[u8]) -> Class {
        if own == Class::Never || self.never_values.occur_in(value) {
            Class::Never
        } else if self.secret_values.are_copied_in(value) {
            Class::Secret
        } else {
            own
        }
    }
}
