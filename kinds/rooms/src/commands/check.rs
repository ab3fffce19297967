//! The part of `paceline check` that tries Microsoft Graph.

use std::{sync::Arc, time::Duration};

use paceline_cli::check::Report;

use crate::{
    config::{Graph, Room},
    graph::{Client, Error, ErrorKind, calendar, places},
};

/// Permissions are granted to groups of rooms, so a sample finds nearly every mistake.
const MOST_ROOMS: usize = 25;

pub async fn check(graph: &Graph, report: &mut Report) {
    if let Err(error) = graph.check_credential() {
        return report.unresolved(&error);
    }
    if report.offline {
        return;
    }
    let (client, tenant) = (Client::new(report.http.clone(), Arc::new(graph.clone())), &graph.tenant);
    match client.sign_in().await {
        Ok(_) => report.pass(format_args!("{tenant}/graph"), "signed in"),
        Err(error) => return report.fail(format_args!("{tenant}/graph"), &error, advice(&error)),
    }
    let rooms = match rooms(&client, graph).await {
        Ok(rooms) => rooms,
        Err(error) => {
            return report.fail(
                format_args!("{tenant}/graph"),
                error,
                "Discovery needs the permission Place.Read.All.",
            );
        }
    };
    if rooms.is_empty() {
        report.fail(
            format_args!("{tenant}/graph"),
            "it has no rooms",
            "List them under `rooms`, or see that the directory does.",
        );
    }
    // A token's roles say nothing about which mailboxes Exchange lets it read, so each is tried.
    let next_day = report.env.now()..report.env.now() + Duration::from_hours(24);
    for room in rooms.iter().take(MOST_ROOMS) {
        let what = format!("{tenant}/{}", room.address);
        match client.send(&calendar::first_event(room.mailbox(), &next_day)).await {
            Ok(_) => report.pass(what, "its calendar can be read"),
            Err(error @ Error { kind: ErrorKind::Throttled(_), .. }) => {
                return report.fail(what, error, "Try again later. The other rooms were not tried.");
            }
            Err(error) => report.fail(what, &error, advice(&error)),
        }
    }
    if rooms.len() > MOST_ROOMS {
        report.note(format_args!(
            "{tenant}: tried the first {MOST_ROOMS} rooms; `paceline status` reports on all"
        ));
    }
}

/// The rooms in the config, or those on the directory's first page.
async fn rooms(client: &Client, graph: &Graph) -> Result<Vec<Room>, Error> {
    if !graph.rooms.are_discovered() {
        return Ok(graph.rooms.listed().cloned().collect());
    }
    let places = client.send(&places::rooms(0)).await?.value.into_iter();
    Ok(places.filter_map(|place| graph.rooms.get(&place.email_address?.parse().ok()?, true)).collect())
}

fn advice(error: &Error) -> &'static str {
    match error.kind {
        ErrorKind::SignIn => {
            "Check directory_id, client_id, and that the secret or certificate has not expired."
        }
        ErrorKind::Forbidden => {
            "Grant the app Calendars.Read, with admin consent, and put the mailbox in its scope. That can take two hours."
        }
        ErrorKind::NoMailbox | ErrorKind::NotFound => {
            "Check the address, and that the mailbox is in Exchange Online. If its sign-in name differs, give `user_id`."
        }
        _ => "Check base_url and login_url, and that this machine can reach them.",
    }
}
