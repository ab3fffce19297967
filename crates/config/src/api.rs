//! `[api]`: where the API listens, and who may call it.

use std::net::{Ipv4Addr, SocketAddr};

use paceline_messages::TenantId;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{ConfigError, Secret, Template};

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Api {
    pub listen: SocketAddr,
    /// Where Microsoft 365 and browsers reach the API.
    pub public_url: Option<Url>,
    pub tokens: Vec<Token>,
}

impl Api {
    /// Each token with its text, or with the reason why it cannot be used.
    pub fn resolve_tokens(&self) -> Vec<(&Token, Result<Secret, ConfigError>)> {
        let secrets: Vec<_> = self.tokens.iter().map(|token| token.token.resolve()).collect();
        let check = |(index, token): (usize, _)| {
            let token: &Token = token;
            // Otherwise the order of the list would decide whose data the token opens.
            let clashes = |(other, secret): (&Token, &Result<_, _>)| {
                *secret == secrets[index] && (other.role, &other.tenant) != (token.role, &token.tenant)
            };
            let secret = secrets[index].clone().and_then(|secret| match secret.expose().trim() {
                "" => Err(ConfigError::new("it is empty")),
                _ if self.tokens.iter().zip(&secrets).any(clashes) => {
                    Err(ConfigError::new("it is also given with another role or tenant"))
                }
                text => Ok(Secret::new(text)),
            });
            (token, secret.map_err(|e| e.at(format_args!("api.tokens, number {}", index + 1))))
        };
        self.tokens.iter().enumerate().map(check).collect()
    }
}

impl Default for Api {
    fn default() -> Self {
        Self { listen: (Ipv4Addr::LOCALHOST, 8080).into(), public_url: None, tokens: Vec::new() }
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Token {
    pub token: Template,
    pub role: Role,
    /// The only tenant that the token may see. Without one it sees them all.
    pub tenant: Option<TenantId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Operator,
    Reader,
    Link,
    Board,
}
