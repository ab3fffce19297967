//! What every route can reach.

use std::sync::Arc;

use paceline_producer::Kinds;
use paceline_service::Fleet;

use crate::{admission::Capacity, auth::Tokens, pages::Pages};

#[derive(Clone)]
pub struct App {
    pub fleet: Fleet,
    pub pages: Arc<Pages>,
    pub(crate) kinds: Kinds,
    pub(crate) tokens: Arc<Tokens>,
    pub capacity: Arc<Capacity>,
}
