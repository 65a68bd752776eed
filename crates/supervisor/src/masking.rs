//! Joins the masker to the launcher's streams.

use launcher::Filter;
use policy::{Selection, Stored};

/// Makes a filter for each stream. Withheld values are masked too: a command may find one in a
/// file that it was given.
pub fn filters(selection: &Selection, stored: &Stored) -> impl Fn() -> Filter + use<> {
    filters_for(mask::Secrets::new(selection.secret_values(stored)))
}

pub(crate) fn filters_for(secrets: mask::Secrets) -> impl Fn() -> Filter {
    move || {
        let mut stream = secrets.stream();
        Box::new(move |input, output| match input {
            Some(bytes) => stream.write(bytes, output),
            None => stream.finish(output),
        })
    }
}

/// Whether `text` holds a secret, in any form that the masker knows.
pub(crate) fn holds_secret(selection: &Selection, stored: &Stored, text: &[u8]) -> bool {
    let (mut masked, mut stream) =
        (Vec::new(), mask::Secrets::new(selection.secret_values(stored)).stream());
    stream.write(text, &mut masked);
    stream.finish(&mut masked);
    masked != text
}
