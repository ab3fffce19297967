//! One series' request, with its secrets resolved.

use paceline_config::{ConfigError, Secret, Template};
use paceline_env::Http;
use paceline_messages::Slot;
use reqwest::{RequestBuilder, header::CONTENT_TYPE};
use url::{Url, form_urlencoded};

use crate::config::{Method, Series};

#[derive(PartialEq)]
pub struct Request {
    pub series: Series,
    path: Secret,
    query: Vec<(String, Secret)>,
    body: Option<Secret>,
}

impl Request {
    pub fn resolve(series: &Series) -> Result<Self, ConfigError> {
        Ok(Self {
            series: series.clone(),
            path: series.path.resolve()?,
            query: series.query.resolve()?,
            body: series.body.as_ref().map(Template::resolve).transpose()?,
        })
    }

    /// The pieces that came from variables and files.
    pub fn secrets(&self) -> impl Iterator<Item = Secret> {
        self.texts().flat_map(Secret::looked_up)
    }

    pub fn holds(&self, word: &str) -> bool {
        self.texts().any(|text| text.expose().to_lowercase().contains(&word.to_lowercase()))
    }

    fn texts(&self) -> impl Iterator<Item = &Secret> {
        std::iter::once(&self.path).chain(self.query.iter().map(|(_, value)| value)).chain(&self.body)
    }

    pub fn build(&self, client: &Http, base: &Url, slot: Slot) -> RequestBuilder {
        let fill = |text: &Secret| Series::fill(text.expose(), slot);
        let pairs =
            self.query.iter().map(|(name, value)| format!("{}={}", encode(name), encode(&fill(value))));
        let url = join(base, &fill(&self.path), &pairs.collect::<Vec<_>>().join("&"));
        match self.series.method {
            Method::Get => client.get(url),
            Method::Post => {
                let body = self.body.as_ref().map(fill).unwrap_or_default();
                let kind =
                    if is_form(&body) { "application/x-www-form-urlencoded" } else { "application/json" };
                client.post(url).header(CONTENT_TYPE, kind).body(body)
            }
        }
    }

    /// What is sent as written, and will probably not be read as it was meant. No secret is quoted.
    pub fn warnings(&self, base: &Url) -> Vec<String> {
        let in_path = self.path.expose().split_once('?').map(|(_, query)| query);
        let in_body = self.body.as_ref().map(Secret::expose).filter(|body| is_form(body));
        let written = [("`base_url`", base.query()), ("`path`", in_path), ("`body`", in_body)];
        let mangled = written.into_iter().filter_map(|(key, query)| {
            let query = query?;
            let breaks = |secret: Secret| query.contains(secret.expose()) && secret.expose().contains(['+', '&']);
            let (what, how) = if self.secrets().any(breaks) {
                ("a secret with a `+` or `&`, which the upstream will read as a space or a separator", "%2B and %26")
            } else if query.contains('+') {
                ("a `+`, which the upstream will read as a space", "%2B")
            } else {
                return None;
            };
            Some(format!(
                "{key} is sent as written, and has {what}; move the parameter to the series' `query`, which is \
                 encoded for you, or write {how}"
            ))
        });
        let names_no_slot = !self.texts().any(|text| Series::names_a_slot(text.expose()));
        let same_reply = "the request has no placeholder, so every slot is given the same reply";
        mangled.chain(names_no_slot.then(|| same_reply.to_owned())).collect()
    }
}

fn is_form(body: &str) -> bool {
    body.contains('=') && !body.trim_start().starts_with(['{', '['])
}

/// A space is sent as `%20`, which every server reads as one. Not all do so with `+`.
fn encode(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
}

/// Appends to the base's path and query. Whatever `path` holds, it cannot change the host.
fn join(base: &Url, path: &str, encoded: &str) -> Url {
    let (path, written) = path.split_once('?').unwrap_or((path, ""));
    let mut url = base.clone();
    if !path.is_empty() {
        url.set_path(&format!("{}/{}", base.path().trim_end_matches('/'), path.trim_start_matches('/')));
    }
    let queries: Vec<_> =
        base.query().into_iter().chain([written, encoded]).filter(|query| !query.is_empty()).collect();
    url.set_query(Some(queries.join("&")).filter(|query| !query.is_empty()).as_deref());
    url
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_extends_the_base_and_never_leaves_its_host() {
        for (base, path, joined) in [
            ("https://a.example/prod/", "/count?from=1", "https://a.example/prod/count?from=1"),
            ("https://a.example/q?key=k", "?from=1", "https://a.example/q?key=k&from=1"),
            ("https://a.example", "@b.example/x", "https://a.example/@b.example/x"),
            ("https://a.example", "//b.example/x", "https://a.example/b.example/x"),
        ] {
            assert_eq!(join(&base.parse().unwrap(), path, "").as_str(), joined);
        }
    }
}
