//! `[api.addin]`: where the Outlook add-in gets Microsoft's libraries.

use paceline_http::is_loopback;
use serde::Deserialize;
use url::Url;

const OFFICE_JS: &str = "https://appsforoffice.microsoft.com/lib/1/hosted/office.js";

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Addin {
    pub office_js_url: ScriptUrl,
    /// MSAL's browser bundle. Without it the add-in signs in through Office.
    pub msal_url: Option<ScriptUrl>,
}

impl Default for Addin {
    fn default() -> Self {
        Self { office_js_url: ScriptUrl(OFFICE_JS.parse().expect("it is a URL")), msal_url: None }
    }
}

/// The address of a script that may be trusted with users' tokens, and named in a content security policy.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "Url")]
pub struct ScriptUrl(Url);

impl ScriptUrl {
    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    pub fn origin(&self) -> String {
        self.0.origin().ascii_serialization()
    }

    /// The script as a policy names it, which is without a query.
    pub fn source(&self) -> String {
        self.origin() + self.0.path()
    }
}

impl TryFrom<Url> for ScriptUrl {
    type Error = &'static str;

    fn try_from(url: Url) -> Result<Self, Self::Error> {
        if !(url.scheme() == "https" || (url.scheme() == "http" && is_loopback(&url))) {
            return Err("a script's URL must be https, unless it is on loopback");
        }
        if url.authority().contains('@') {
            return Err("a script's URL is shown to everyone, so it must have no user name or password");
        }
        let script = Self(url);
        if script.source().contains([';', ',', '*']) {
            return Err("a script's URL must have no ';', ',' or '*' before its query");
        }
        Ok(script)
    }
}

#[cfg(test)]
mod tests {
    use super::Addin;
    use crate::parse_config as parse;

    #[test]
    fn a_script_that_could_be_swapped_or_would_widen_the_policy_is_refused() {
        let read = |url| parse("p.toml", &format!("api.addin.msal_url = \"{url}\""));
        for (url, named) in [
            ("http://cdn.example/msal.js", "https"),
            ("data:text/javascript,1", "https"),
            ("https://me:secret@cdn.example/msal.js", "password"),
            ("https://cdn.example/msal.js;script-src", "';'"),
        ] {
            let error = read(url).unwrap_err().to_string();
            assert!(error.contains(named), "{url}: {error}");
        }
        let config = read("https://cdn.example/msal@4/msal.js?a=1;b").unwrap();
        let url = config.settings.get::<Addin>().unwrap().msal_url.as_ref().unwrap();
        assert_eq!(url.source(), "https://cdn.example/msal@4/msal.js");
    }
}
