//! Finds a secret in someone else's text, however they escaped it.

const MARK: &str = "[secret]";

/// Replaces each occurrence of `secret`, which must not be empty. A server that echoes our request may
/// percent-encode or JSON-escape any of its characters, and each chooses other ones.
pub(super) fn strike(text: &str, secret: &str) -> String {
    let text = text.replace(secret, MARK);
    let (mut struck, mut rest) = (String::with_capacity(text.len()), text.as_str());
    while let Some(first) = rest.chars().next() {
        if let Some(after) = secret.chars().try_fold(rest, strip_character) {
            struck += MARK;
            rest = after;
        } else {
            struck.push(first);
            rest = &rest[first.len_utf8()..];
        }
    }
    struck
}

/// What follows `wanted`, if `text` starts with some spelling of it.
fn strip_character(text: &str, wanted: char) -> Option<&str> {
    let percent_encoded = || {
        wanted
            .encode_utf8(&mut [0; 4])
            .bytes()
            .try_fold(text, |text, byte| strip_hex(text, "%", 2, byte.into()))
    };
    let json_escaped = || strip_hex(text, "\\u", 4, wanted.into());
    let backslashed = || text.strip_prefix('\\')?.strip_prefix(wanted);
    // In a query, each of these two turns into the other.
    let plain = || match wanted {
        '+' | ' ' => text.strip_prefix(['+', ' ']),
        _ => text.strip_prefix(wanted),
    };
    percent_encoded().or_else(json_escaped).or_else(backslashed).or_else(plain)
}

fn strip_hex<'a>(text: &'a str, prefix: &str, digits: usize, wanted: u32) -> Option<&'a str> {
    let (hex, rest) = text.strip_prefix(prefix)?.split_at_checked(digits)?;
    (u32::from_str_radix(hex, 16) == Ok(wanted)).then_some(rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_struck_in_every_spelling() {
        for echo in [
            "k9Qx+Zt/7é==",
            "k9Qx%2BZt%2F7%C3%A9%3D%3D",
            "k9Qx%2bZt/7%c3%a9%3d%3d",
            "k9Qx Zt/7é==",
            r"k9Qx\u002BZt\/7\u00e9\u003d\u003d",
        ] {
            assert_eq!(strike(&format!("bad key {echo}, 100%é"), "k9Qx+Zt/7é=="), "bad key [secret], 100%é");
        }
    }
}
