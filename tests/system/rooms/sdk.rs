//! The simulator's shapes, checked by a client that we did not write: Microsoft's Python SDK.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use paceline_simulator::graph::{GraphSimulator, NewMeeting, Room};
use serde_json::{Value, json};

use crate::harness::required_env;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/system/rooms/sdk_check.py");
const ROOM: &str = "fuji@acme.example";
const ORGANIZER: &str = "aiko.tanaka@acme.example";

#[tokio::test]
async fn microsofts_sdk_completes_a_delta_round_and_translates_an_id() {
    let graph = GraphSimulator::new(&paceline_env::Env::real());
    let directory = graph.add_directory("acme", TimeZone::UTC);
    directory.add_room(Room::new(ROOM, "Fuji"));
    let hour_from = |start: &str| {
        let start: Timestamp = start.parse().unwrap();
        NewMeeting::new(ORGANIZER, ROOM, start, start + SignedDuration::from_hours(1))
    };
    let series = directory.book(hour_from("2027-01-05T00:00:00Z").repeating(7, 52)).unwrap();
    let single = directory.book(hour_from("2027-03-03T01:00:00Z").subject("Vendor review")).unwrap();
    let item = directory.item(single, None).unwrap();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, graph.router()).into_future());

    let (start, end) = ("2027-03-01T00:00:00Z", "2027-03-09T00:00:00Z");
    let settings = json!({
        "base_url": format!("{url}/graph/v1.0"),
        "token_url": format!("{url}/login/{}/oauth2/v2.0/token", directory.id),
        "client_id": directory.client_id,
        "client_secret": directory.client_secret,
        "room": ROOM,
        "start": start,
        "end": end,
        "organizer": ORGANIZER,
        "ews_id": item.ews,
    });
    let mut python = tokio::process::Command::new(required_env("PACELINE_TEST_MSGRAPH_PYTHON"));
    let output = python.args([SCRIPT, &settings.to_string()]).kill_on_drop(true).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let seen: Value = serde_json::from_slice(&output.stdout).unwrap();

    let truth = directory.bookings(ROOM, start.parse().unwrap(), end.parse().unwrap());
    let [master, occurrence, booking] = &seen["round"]["events"].as_array().unwrap()[..] else {
        panic!("{seen:#}");
    };
    assert_eq!(seen["round"]["pages"], 2);
    assert_eq!([&master["type"], &master["pattern"]], ["seriesMaster", "daily"]);
    assert_eq!([&occurrence["type"], &occurrence["id"]], ["occurrence", &truth[0].id]);
    assert_eq!(occurrence["series_master_id"], directory.item_in(ROOM, series, None).unwrap().immutable);
    let rooms_copy = json!({
        "id": truth[1].id,
        "type": "singleInstance",
        "series_master_id": null,
        "ical_uid": truth[1].ical_uid,
        "subject": "Aiko Tanaka",
        "sensitivity": "normal",
        "start": ["2027-03-03T01:00:00.0000000", "UTC"],
        "organizer": ORGANIZER,
        "pattern": null,
        "modified": true,
    });
    assert_eq!(*booking, rooms_copy);

    let organizers_copy = &seen["translated"]["event"];
    assert_eq!(seen["translated"]["id"], item.immutable);
    assert_eq!(
        [&organizers_copy["subject"], &organizers_copy["ical_uid"]],
        ["Vendor review", &truth[1].ical_uid]
    );
    assert_eq!(seen["refusal"], json!([400, "ErrorInvalidIdMalformed"]));
}
