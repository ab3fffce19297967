use amq_protocol::frame::{AMQPFrame, parse_frame};
use lapin::protocol::{AMQPClass, basic::AMQPMethod, constants::FRAME_MIN_SIZE};
use paceline_messages::{Headers, Queue, headers::NAMES};
use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

use super::*;
use crate::rabbit::wire;

fn short(bytes: &[u8]) -> Vec<u8> {
    [&[bytes.len() as u8], bytes].concat()
}

fn long(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

fn sized(kind: u8, bytes: &[u8]) -> Vec<u8> {
    [vec![kind], long(bytes)].concat()
}

fn entry(name: &[u8], value: Vec<u8>) -> Vec<u8> {
    [short(name), value].concat()
}

fn framed(kind: u8, channel: u16, payload: &[u8]) -> Vec<u8> {
    [&[kind][..], &channel.to_be_bytes(), &long(payload), &[FRAME_END]].concat()
}

fn header(channel: u16, size: usize, properties: &[u8]) -> Vec<u8> {
    framed(FRAME_HEADER, channel, &[&[0, 60, 0, 0][..], &(size as u64).to_be_bytes(), properties].concat())
}

fn with_table(table: &[u8]) -> Vec<u8> {
    [vec![0x20, 0], long(table)].concat()
}

/// What lapin makes of `stream` when it arrives in pieces of these sizes, over and over.
fn filtered(mut stream: &[u8], pieces: &[usize]) -> Vec<AMQPFrame> {
    let (mut filter, mut out) = (Filter::default(), Vec::new());
    for &size in pieces.iter().cycle() {
        filter.feed(stream.split_off(..size.min(stream.len())).unwrap(), &mut out);
        if stream.is_empty() {
            break;
        }
    }
    let (mut rest, mut frames) = (out.as_slice(), Vec::new());
    while !rest.is_empty() {
        let (after, frame) = parse_frame(rest).expect("lapin cannot parse a frame");
        assert!(matches!(frame, AMQPFrame::Body(..)) || rest.len() - after.len() <= FRAME_MIN_SIZE as usize);
        frames.push(frame);
        rest = after;
    }
    frames
}

fn headers(frame: &AMQPFrame, queue: &Queue) -> Headers {
    let AMQPFrame::Header(_, header) = frame else { panic!("{frame:?} is no header") };
    wire::headers(&header.properties, "", queue, "p")
}

fn received(properties: &[u8], queue: &Queue) -> Headers {
    headers(&filtered(&header(1, 0, properties), &[1000])[0], queue)
}

fn lane() -> Queue {
    "a.rooms".parse().unwrap()
}

fn bytes(most: usize) -> impl Strategy<Value = Vec<u8>> + Clone {
    vec(any::<u8>(), 0..=most)
}

/// A value of any type that RabbitMQ takes. Tables and arrays hold noise.
fn value() -> impl Strategy<Value = Vec<u8>> {
    let widths = [("V", 0), ("tbB", 1), ("su", 2), ("Iif", 4), ("D", 5), ("lLdT", 8)];
    let fixed: Vec<_> =
        widths.into_iter().flat_map(|(kinds, width)| kinds.bytes().map(move |kind| (kind, width))).collect();
    prop_oneof![
        (select(fixed), any::<[u8; 8]>())
            .prop_map(|((kind, width), bytes)| [&[kind], &bytes[..width]].concat()),
        (select(b"SxAF".to_vec()), bytes(300)).prop_map(|(kind, bytes)| sized(kind, &bytes)),
    ]
}

fn table() -> impl Strategy<Value = Vec<u8>> {
    let ours: Vec<Vec<u8>> = NAMES.into_iter().chain([wire::DEATHS]).map(Vec::from).collect();
    let name = prop_oneof![select(ours), bytes(255)];
    vec((name, value()).prop_map(|(name, value)| entry(&name, value)), 0..12).prop_map(|all| all.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_delivery_is_readable_and_keeps_its_body_and_our_headers_however_it_is_split(
        (exchange, key, content_type, id) in (bytes(255), bytes(255), bytes(255), bytes(255)),
        (table, body) in (table(), bytes(500)),
        pieces in vec(1..400usize, 1..8),
    ) {
        let deliver = [vec![0, 60, 0, 60], short(b"tag"), vec![0xff; 8], vec![0], short(&exchange), short(&key)];
        let table = [table, entry(b"X-Attempts", sized(b'S', b"7"))].concat();
        let properties = [vec![0xb4, 0x80], short(&content_type), long(&table), vec![2], short(&id), short(&key)];
        let stream = [
            framed(FRAME_METHOD, 1, &deliver.concat()),
            header(1, body.len(), &properties.concat()),
            framed(FRAME_BODY, 1, &body),
        ]
        .concat();

        let frames = filtered(&stream, &pieces);
        prop_assert_eq!(&frames, &filtered(&stream, &[usize::MAX]));
        let AMQPFrame::Method(1, AMQPClass::Basic(AMQPMethod::Deliver(deliver))) = &frames[0] else { panic!() };
        prop_assert_eq!((deliver.consumer_tag.as_str(), deliver.delivery_tag), ("tag", u64::MAX));
        prop_assert_eq!(headers(&frames[1], &lane()).attempts, 7);
        prop_assert_eq!(&frames[2..], [AMQPFrame::Body(1, body)]);
    }

    #[test]
    fn properties_that_are_cut_off_or_noise_are_readable(table in table(), cut in 0..2000usize, noise in bytes(64)) {
        received(&noise, &Queue::Dead);
        received(&with_table(&[&table[..cut.min(table.len())], &noise].concat()), &Queue::Dead);
    }

    #[test]
    fn any_return_or_close_is_readable(text in bytes(255), key in bytes(255)) {
        let returned = [vec![0, 60, 0, 50, 1, 56], short(&text), short(&key), short(&key)].concat();
        let close = |method: [u8; 4]| [method.to_vec(), vec![1, 148], short(&text), vec![0; 4]].concat();
        let methods = [returned, close([0, 10, 0, 50]), close([0, 20, 0, 40])];
        prop_assert_eq!(filtered(&methods.map(|it| framed(FRAME_METHOD, 1, &it)).concat(), &[9]).len(), 3);
    }
}

#[test]
fn the_largest_and_deepest_headers_fit_the_smallest_frame_and_still_explain_a_death() {
    let huge = sized(b'S', &[b'x'; 100_000]);
    let deep = (0..5000).fold(vec![b'V'], |inner, _| sized(b'F', &entry(b"\xff", inner)));
    let death = [
        entry(b"deep", deep.clone()),
        entry(b"reason", sized(b'S', b"delivery_limit")),
        entry(b"queue", sized(b'S', b"p.a.rooms")),
    ];
    let deaths = |death: &[u8]| entry(b"x-death", sized(b'A', &sized(b'F', death)));
    let ours = NAMES.map(|name| entry(name.as_bytes(), huge.clone())).concat();

    let table = [entry(b"deep", deep), ours.clone(), deaths(&death.concat())].concat();
    let headers = received(&with_table(&table), &Queue::Dead);
    assert_eq!(
        (headers.reason.as_deref(), headers.queue.as_deref()),
        (Some("delivery_limit"), Some("a.rooms"))
    );

    let death = wire::DEATH_FIELDS.map(|name| entry(name.as_bytes(), huge.clone())).concat();
    let headers = received(&with_table(&[ours, deaths(&death)].concat()), &Queue::Dead);
    assert_eq!(headers.reason.as_deref(), Some("broker"));
}

#[test]
fn the_correlation_header_comes_before_the_property() {
    let id = |table: &[u8]| {
        received(&[vec![0x24, 0], long(table), short(b"property")].concat(), &lane()).correlation_id.unwrap()
    };
    assert_eq!(id(&[]), "property");
    assert_eq!(id(&entry(b"X-Correlation-ID", sized(b'x', b"header"))), "header");
}

#[test]
fn an_outsize_body_is_cut_short_and_no_other_with_it() {
    let piece = framed(FRAME_BODY, 1, &[7; 100_000]);
    let small = |channel| [header(channel, 2, &[0, 0]), framed(FRAME_BODY, channel, b"ok")].concat();
    let stream = [header(1, 500_000, &[0, 0]), piece.repeat(4), small(2), piece, small(1)].concat();
    let frames = filtered(&stream, &[65_536]);

    assert!(matches!(&frames[0], AMQPFrame::Header(1, header) if header.body_size == BODY_KEPT as u64));
    assert_eq!(headers(&frames[0], &lane()).body_size, Some(500_000));
    let bodies = frames.iter().filter_map(|frame| match frame {
        AMQPFrame::Body(channel, bytes) => Some((*channel, bytes.len())),
        _ => None,
    });
    assert_eq!(
        Vec::from_iter(bodies),
        [(1, 100_000), (1, 100_000), (1, BODY_KEPT - 200_000), (2, 2), (1, 2)]
    );
}

#[test]
fn a_peer_that_sends_no_frames_is_passed_on_for_lapin_to_report() {
    for reply in [&b"AMQP\0\0\x09\x01"[..], b"HTTP/1.1 400 Bad Request\r\n", b"\x08\0\0\0\0\0\0?"] {
        let (mut filter, mut out) = (Filter::default(), Vec::new());
        reply.chunks(3).for_each(|piece| filter.feed(piece, &mut out));
        assert_eq!(out, reply);
    }
}
