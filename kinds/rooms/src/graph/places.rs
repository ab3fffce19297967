//! The directory's list of rooms.

use serde::Deserialize;

use super::{Page, Request};

#[derive(Debug, Hash, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Place {
    pub email_address: Option<String>,
    pub display_name: Option<String>,
}

/// The rooms after the first `skip`. Graph gives no next link here, so only an empty page ends the list.
pub fn rooms(skip: usize) -> Request<Page<Place>> {
    Request::get(format!("/places/microsoft.graph.room?$top=100&$skip={skip}"))
}
