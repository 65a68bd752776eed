//! Tells text that a person wrote from text that was generated, as a token or a password is.

mod data {
    include!(concat!(env!("OUT_DIR"), "/letters.rs"));
}

/// What a run of letters and digits looks like, from the most harmless to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Run {
    /// `database`, `maxSize`
    Word,
    /// Too short to hide anything: `us`, `30s`, `8080`
    Small,
    /// An abbreviation: `pgsql`
    Abbreviation,
    /// A name or a weak password: `sqlite3`, `k8s`, `hunter2`
    Mixed,
    Generated,
}

/// Whether any part of `text` looks generated.
pub(crate) fn is_generated(text: &[u8]) -> bool {
    let (mut words, mut scraps) = (0, 0);
    for run in runs(text) {
        match judge(run) {
            Run::Generated => return true,
            Run::Word => words += 1,
            _ => scraps += usize::from(has_both_cases(run)),
        }
    }
    // Base64 may happen to have a `/`, `+`, `-` or `_` every few letters, and a password a symbol.
    let has_symbols = !text.contains(&b' ') && text.iter().any(|byte| b"!%^&*()@".contains(byte));
    scraps >= 2 && scraps >= words || scraps > 0 && has_symbols && words < 3 || is_grouped(text)
}

pub(crate) fn runs(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric())
        .filter(|run| !run.is_empty())
}

/// As a licence key or an app password is: three or more parts of one length, which are not all words.
fn is_grouped(text: &[u8]) -> bool {
    let runs: Vec<&[u8]> = runs(text).collect();
    runs.chunk_by(|left, right| left.len() == right.len()).any(|group| {
        let is_numbers = group.iter().all(|run| run.iter().all(u8::is_ascii_digit));
        let words = group.iter().filter(|run| judge(run) == Run::Word).count();
        let is_list = is_numbers && text.contains(&b',');
        group.len() >= 3
            && group[0].len() >= 4
            && words < group.len() - usize::from(group.len() == 3)
            && !is_list
    })
}

pub(crate) fn judge(run: &[u8]) -> Run {
    let kinds = run.chunk_by(|left, right| left.is_ascii_digit() == right.is_ascii_digit());
    let (numbers, letters): (Vec<&[u8]>, Vec<&[u8]>) =
        kinds.partition(|part| part[0].is_ascii_digit());
    let worst_letters = letters.iter().map(|part| judge_letters(part)).max();
    let longest_number = numbers.iter().map(|part| part.len()).max().unwrap_or(0);
    match (numbers.len(), worst_letters) {
        (0, Some(worst)) => worst,
        (_, None) if is_plain_number(run) => Run::Small,
        (_, None | Some(Run::Generated)) => Run::Generated,
        (1, _) if letters.len() == 1 && run.len() <= 5 => Run::Small,
        // An amount and its unit.
        (1, _)
            if run[0].is_ascii_digit() && letters[0].len() <= 3 && is_plain_number(numbers[0]) =>
        {
            Run::Small
        }
        (1, Some(Run::Word)) if longest_number <= 4 && (run.len() < 16 || has_both_cases(run)) => {
            Run::Mixed
        }
        _ if run.len() <= 7 && numbers.len() + letters.len() <= 4 => Run::Mixed,
        // 1920x1080
        (2, _) if letters == [b"x"] && longest_number <= 4 => Run::Small,
        _ => Run::Generated,
    }
}

/// A short number, a round one, or a date.
fn is_plain_number(digits: &[u8]) -> bool {
    let number = str::from_utf8(digits).ok().and_then(|text| text.parse::<u64>().ok()).unwrap_or(1);
    let is_date = (20_000_000..21_000_000).contains(&number) && number / 100 % 100 <= 12;
    digits.len() <= 6
        || digits.len() <= 12
            && ([10_000, 1024].iter().any(|unit| number.is_multiple_of(*unit)) || is_date)
}

fn judge_letters(letters: &[u8]) -> Run {
    // No generator writes other scripts, but a password may have one such letter.
    if !letters.is_ascii() {
        let ascii: Vec<u8> = letters.iter().copied().filter(u8::is_ascii).collect();
        return if ascii.len() >= 12 && has_both_cases(&ascii) {
            judge_letters(&ascii)
        } else {
            Run::Word
        };
    }
    let starts_word = |at: &usize| {
        letters[*at].is_ascii_uppercase()
            && (letters[at - 1].is_ascii_lowercase()
                || letters.get(at + 1).is_some_and(u8::is_ascii_lowercase))
    };
    let starts: Vec<usize> = (1..letters.len()).filter(starts_word).collect();
    let (mut score, mut pairs) = (0, 0);
    for at in (1..letters.len()).filter(|at| starts.binary_search(at).is_err()) {
        let [first, second] =
            [at - 1, at].map(|at| usize::from(letters[at].to_ascii_lowercase() - b'a'));
        score += i32::from(data::PAIRS[first].as_bytes()[second] - b'0') - 6;
        pairs += 1;
    }
    // Words score about 1 for each pair, and random letters about -2.
    let is_choppy = !starts.is_empty()
        && letters.len() < 3 * (starts.len() + 1) + usize::from(letters.len() > 8);
    let needed = match letters.len() {
        ..=4 => 0,
        5..=9 => -2,
        10..=14 => 0,
        15..=40 => pairs * 3 / 4,
        _ => i32::MAX,
    };
    match letters.len() {
        3.. if score >= needed && !is_choppy => Run::Word,
        ..=4 => Run::Small,
        5..=7 if starts.len() <= 1 => Run::Abbreviation,
        _ => Run::Generated,
    }
}

/// A capital at the start does not count.
fn has_both_cases(run: &[u8]) -> bool {
    run[1..].iter().any(u8::is_ascii_uppercase) && run.iter().any(u8::is_ascii_lowercase)
}
