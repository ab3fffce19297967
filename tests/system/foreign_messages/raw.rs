//! A publisher that writes AMQP byte by byte, since lapin refuses to send what other clients do.

use lapin::uri::AMQPUri;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::harness::PATIENCE;

pub const FRAME_MAX: usize = 128 * 1024;

pub fn short(bytes: &[u8]) -> Vec<u8> {
    [&[u8::try_from(bytes.len()).unwrap()], bytes].concat()
}

pub fn long(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

/// A field that has a length: text (`S`), bytes (`x`), an array (`A`) or a table (`F`).
pub fn sized(kind: u8, bytes: &[u8]) -> Vec<u8> {
    [vec![kind], long(bytes)].concat()
}

pub fn entry(name: &[u8], value: &[u8]) -> Vec<u8> {
    [&short(name), value].concat()
}

/// The properties, by the bit of their flags.
pub mod property {
    pub const CONTENT_TYPE: u8 = 15;
    pub const CONTENT_ENCODING: u8 = 14;
    pub const HEADERS: u8 = 13;
    pub const PRIORITY: u8 = 11;
    pub const CORRELATION_ID: u8 = 10;
    pub const REPLY_TO: u8 = 9;
    pub const EXPIRATION: u8 = 8;
    pub const MESSAGE_ID: u8 = 7;
    pub const TIMESTAMP: u8 = 6;
    pub const TYPE: u8 = 5;
    pub const USER_ID: u8 = 4;
    pub const APP_ID: u8 = 3;
    pub const CLUSTER_ID: u8 = 2;
}

pub type Properties = std::collections::BTreeMap<u8, Vec<u8>>;

pub struct Publisher(TcpStream);

impl Publisher {
    pub async fn connect(url: &str) -> Self {
        let AMQPUri { authority, vhost, .. } = url.parse().unwrap();
        let mut this = Self(TcpStream::connect((authority.host, authority.port)).await.unwrap());
        this.0.set_nodelay(true).unwrap();
        this.0.write_all(b"AMQP\0\0\x09\x01").await.unwrap();
        this.expect([10, 10], "start").await;
        let login = format!("\0{}\0{}", authority.userinfo.username, authority.userinfo.password);
        this.method(0, [10, 11], &[long(b""), short(b"PLAIN"), long(login.as_bytes()), short(b"en_US")])
            .await;
        this.expect([10, 30], "tune").await;
        this.method(0, [10, 31], &[vec![0, 8], (FRAME_MAX as u32).to_be_bytes().into(), vec![0, 0]]).await;
        this.method(0, [10, 40], &[short(vhost.as_bytes()), vec![0, 0]]).await;
        this.expect([10, 41], "open").await;
        this.method(1, [20, 10], &[vec![0]]).await;
        this.expect([20, 11], "a channel").await;
        this.method(1, [85, 10], &[vec![0]]).await;
        this.expect([85, 11], "confirm mode").await;
        this
    }

    /// Returns once the broker has routed and confirmed the message.
    pub async fn publish(
        &mut self,
        what: &str,
        exchange: &str,
        key: &[u8],
        properties: &Properties,
        body: &[u8],
    ) {
        let mandatory = vec![1];
        self.method(1, [60, 40], &[vec![0, 0], short(exchange.as_bytes()), short(key), mandatory]).await;
        let flags: u16 = properties.keys().map(|bit| 1 << bit).sum();
        let mut header =
            [&[0, 60, 0, 0][..], &(body.len() as u64).to_be_bytes(), &flags.to_be_bytes()].concat();
        header.extend(properties.values().rev().flatten());
        self.frame(2, 1, &header).await;
        for piece in body.chunks(FRAME_MAX - 8) {
            self.frame(3, 1, piece).await;
        }
        self.expect([60, 80], what).await;
    }

    async fn method(&mut self, channel: u8, [class, method]: [u8; 2], fields: &[Vec<u8>]) {
        self.frame(1, channel, &[vec![0, class, 0, method], fields.concat()].concat()).await;
    }

    async fn frame(&mut self, kind: u8, channel: u8, payload: &[u8]) {
        self.0.write_all(&[vec![kind, 0, channel], long(payload), vec![0xce]].concat()).await.unwrap();
    }

    async fn expect(&mut self, [class, method]: [u8; 2], what: &str) {
        let read = async {
            self.0.read_exact(&mut [0; 3]).await?;
            let mut payload = vec![0; self.0.read_u32().await? as usize + 1];
            self.0.read_exact(&mut payload).await.map(|_| payload)
        };
        let reply = tokio::time::timeout(PATIENCE, read).await.expect(what).expect(what);
        assert!(reply.starts_with(&[0, class, 0, method]), "{what}: {}", reply.escape_ascii());
    }
}
