//! Guesses what a misspelt name was meant to be.

/// The end of a message about `word`: a question, if one of the candidates is close to it, and else nothing.
pub fn did_you_mean<S: AsRef<str>>(word: &str, candidates: impl IntoIterator<Item = S>) -> String {
    const LONGEST: usize = 100;
    let scored = candidates.into_iter().filter(|it| it.as_ref().len().max(word.len()) <= LONGEST);
    let scored = scored.map(|it| (strsim::osa_distance(word, it.as_ref()), it.as_ref().to_owned()));
    match scored.min() {
        Some((distance, name)) if (1..=(word.chars().count() / 3).max(1)).contains(&distance) => {
            format!("; did you mean `{name}`?")
        }
        _ => String::new(),
    }
}
