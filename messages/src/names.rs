//! Names that are checked once, at the edge, and are then safe inside queue names and store keys.

use std::{borrow::Borrow, fmt, str::FromStr, sync::Arc};

use serde::{Deserialize, Serialize};

/// A name that breaks its rule.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{given:?} is not a valid {what}: {rule}")]
pub struct InvalidName {
    what: &'static str,
    given: String,
    rule: &'static str,
}

impl InvalidName {
    pub(crate) fn new(what: &'static str, given: &str, rule: &'static str) -> Self {
        Self { what, given: given.chars().take(80).collect(), rule }
    }
}

fn identifier(text: &str) -> Result<String, &'static str> {
    let allowed = |b: u8| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'_' || b == b'-';
    if (1..=64).contains(&text.len()) && text.bytes().all(allowed) {
        Ok(text.to_owned())
    } else {
        Err("use 1 to 64 of a-z, 0-9, _ and -")
    }
}

/// A kind's name is a metric's label, beside those of the built-in kinds.
fn kind(text: &str) -> Result<String, &'static str> {
    match text {
        "slots" | "rooms" => Err("a built-in kind has that name"),
        _ => identifier(text),
    }
}

fn mailbox(text: &str) -> Result<String, &'static str> {
    let text = text.trim().to_lowercase();
    let has_both_parts =
        text.rsplit_once('@').is_some_and(|(user, host)| !user.is_empty() && !host.is_empty());
    if has_both_parts && text.len() <= 254 && !text.chars().any(|c| c.is_whitespace() || c.is_control()) {
        Ok(text)
    } else {
        Err("use an address such as fuji@acme.example")
    }
}

macro_rules! name {
    ($(#[$doc:meta])* $name:ident, $what:literal, $check:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(Arc<str>);

        impl $name {
            /// The name as text.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = InvalidName;

            fn from_str(text: &str) -> Result<Self, InvalidName> {
                $check(text).map(|name| Self(name.into())).map_err(|rule| InvalidName::new($what, text, rule))
            }
        }

        impl TryFrom<String> for $name {
            type Error = InvalidName;

            fn try_from(text: String) -> Result<Self, InvalidName> {
                text.parse()
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    };
}

name!(
    /// A customer whose data is kept apart from every other's.
    TenantId, "tenant name", identifier
);
name!(
    /// One of a tenant's metric APIs.
    UpstreamName, "upstream name", identifier
);
name!(
    /// One of a tenant's metrics.
    SeriesName, "series name", identifier
);
name!(
    /// A kind of job that another program adds.
    KindName, "kind name", kind
);
name!(
    /// A room's mailbox address, in lower case.
    RoomAddress, "room address", mailbox
);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_reach_into_another_queue_or_key() {
        for bad in ["", "a.b", "a#b", "Acme", "a b", "*", &"x".repeat(65)] {
            assert!(bad.parse::<TenantId>().is_err(), "{bad:?}");
        }
        assert_eq!("acme-2_b".parse::<TenantId>().unwrap().as_str(), "acme-2_b");
    }

    #[test]
    fn room_addresses_compare_without_case() {
        assert_eq!(" Fuji@Acme.Example".parse::<RoomAddress>().unwrap().as_str(), "fuji@acme.example");
        assert!("fuji".parse::<RoomAddress>().is_err());
    }
}
