//! Compression, proxies, certificates and HTTP/2.

use std::io::Read;

use flate2::{Compression, read};

use super::mock::*;
use crate::harness::*;

fn compress(coding: &str, plain: &[u8]) -> Vec<u8> {
    let mut encoder: Box<dyn Read> = match coding {
        "gzip" => Box::new(read::GzEncoder::new(plain, Compression::fast())),
        "deflate" => Box::new(read::ZlibEncoder::new(plain, Compression::fast())),
        "br" => Box::new(brotli::CompressorReader::new(plain, 4096, 1, 22)),
        _ => Box::new(zstd::stream::read::Encoder::new(plain, 1).unwrap()),
    };
    let mut packed = Vec::new();
    encoder.read_to_end(&mut packed).unwrap();
    packed
}

#[tokio::test]
async fn a_compressed_reply_is_read_and_limited_by_its_decoded_size() {
    let mock = Mock::start(|call, earlier| {
        let (coding, headers) = (call.case(), [("content-encoding", call.case())]);
        let packed = |padding| compress(coding, (COUNT.to_owned() + &" ".repeat(padding)).as_bytes());
        match earlier.len() {
            0 => answer(200, &headers, packed(0)),
            1 => answer(200, &headers, packed(1 << 20)),
            2 => answer(200, &headers, packed(0)[..2].to_vec()),
            _ => answer(204, &headers, ""),
        }
    })
    .await;
    let rig = Rig::new().await;

    for coding in ["gzip", "deflate", "br", "zstd"] {
        let run = async || check(&rig, &format!("{}/{coding}", mock.url), "", "missing = 'zero'").await;
        run().await.success().says("t/s: 54");
        run().await.exits(1).says("longer than 1048576 bytes");
        // A stream that is cut off decodes to nothing, which is no empty window.
        run().await.exits(1);
        run().await.success().says("t/s: 0");
    }
}

#[tokio::test]
async fn loopback_is_reached_directly_and_other_hosts_through_the_proxy() {
    let upstream = Mock::start(|_, _| answer(200, &[], COUNT)).await;
    let proxy = Mock::start(|_, _| answer(200, &[], r#"{"count": 99}"#)).await;
    let (rig, proxy_url) = (Rig::new().await, proxy.url.replace("//", "//me:pw@"));

    for variable in ["HTTP_PROXY", "http_proxy", "ALL_PROXY"] {
        let run = async |url: &str| {
            let command = check_command(&rig, url, "", "").env("NO_PROXY", "other.invalid");
            command.env(variable, &proxy_url).run().await.success()
        };
        run(&upstream.url).await.says("t/s: 54");
        run(&upstream.url.replace("127.0.0.1", "localhost")).await.says("t/s: 54");
        // The proxy answers this by itself, so the name is never looked up.
        run("http://upstream.invalid").await.says("t/s: 99");
    }
    for call in proxy.calls("response_count") {
        assert_eq!(call.uri.host(), Some("upstream.invalid"));
        assert_eq!(call.header("proxy-authorization"), Some("Basic bWU6cHc="));
    }
}

/// Makes `conf/<name>.pem` and its key.
async fn certify(rig: &Rig, name: &str, flags: &str) {
    let files = format!("-keyout conf/{name}.key -out conf/{name}.pem");
    let new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes";
    rig.external("openssl").line(new).line(&files).line(flags).run().await.success();
}

/// nginx with each of these certificates on a port of its own. The count is 2 over HTTP/2, and else 1.
async fn serve_tls<const N: usize>(rig: &Rig, names: [&str; N]) -> (Process, [Port; N]) {
    let (ports, plain) = (names.map(|_| Port::reserve()), Port::reserve());
    let servers = names.iter().zip(&ports).map(|(name, port)| {
        format!(
            r#"server {{
                listen {port} ssl http2; ssl_certificate {name}.pem; ssl_certificate_key {name}.key;
                return 200 '{{"count": $version}}';
            }}"#
        )
    });
    let config = format!(
        r#"
        daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
        http {{
            client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
            access_log off;
            ssl_protocols TLSv1.2 TLSv1.3;
            map $server_protocol $version {{ HTTP/2.0 2; default 1; }}
            server {{ listen {plain}; return 200; }}
            {}
        }}"#,
        servers.collect::<Vec<_>>().concat()
    );
    let config = rig.write("conf/nginx.conf", config);
    let mut nginx =
        rig.external("nginx").line("-e stderr -c nginx.conf -p").args([config.parent().unwrap()]).spawn();
    nginx.serves(&plain.url()).await;
    (nginx, ports)
}

fn https(host: &str, port: &Port) -> String {
    format!("https://{host}:{}", port.address().port())
}

#[tokio::test]
async fn a_self_signed_certificate_is_trusted_only_when_it_is_the_one_in_ca_file_and_names_the_host() {
    let rig = Rig::new().await;
    rig.write("conf/junk.pem", "not a certificate");
    certify(&rig, "own", "-subj /CN=localhost").await;
    certify(&rig, "twin", "-subj /CN=localhost").await;
    certify(&rig, "by-address", "-subj /CN=localhost -addext subjectAltName=IP:127.0.0.1").await;
    let expire = "x509 -in conf/own.pem -key conf/own.key -days -1 -out conf/old.pem";
    rig.external("openssl").line(expire).run().await.success();
    std::fs::copy(rig.dir().join("conf/own.key"), rig.dir().join("conf/old.key")).unwrap();
    let (_nginx, [own, by_address, old]) = serve_tls(&rig, ["own", "by-address", "old"]).await;
    let run = async |host: &str, port: &Port, file: &str| {
        check(&rig, &https(host, port), &format!("ca_file = '{file}'"), "").await
    };

    let untrusted = check(&rig, &https("localhost", &own), "", "").await;
    assert_silent_on(&untrusted.exits(1).says("self-signed").says("`ca_file`"), "base_url");
    run("localhost", &own, "own.pem").await.success().says("t/s: 2 at");
    run("127.0.0.1", &by_address, "by-address.pem").await.success();

    run("localhost", &own, "twin.pem").await.exits(1).says("self-signed");
    run("127.0.0.1", &own, "own.pem").await.exits(1).says("another name").says("subjectAltName");
    run("localhost", &by_address, "by-address.pem").await.exits(1).says("another name");
    run("localhost", &old, "old.pem").await.exits(1).says("expired");
    run("localhost", &own, "junk.pem").await.exits(1).says("no PEM certificate");
    run("localhost", &own, "nowhere.pem").await.exits(1).says("ca_file: cannot read");
}

#[tokio::test]
async fn ca_file_adds_to_the_systems_roots() {
    let rig = Rig::new().await;
    rig.write("conf/.keep", "");
    for name in ["private", "public"] {
        certify(&rig, &format!("{name}-ca"), &format!("-subj /CN={name}-ca")).await;
        let leaf = format!(
            "-subj /CN={name} -CA conf/{name}-ca.pem -CAkey conf/{name}-ca.key \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        );
        certify(&rig, name, &leaf).await;
    }
    let (_nginx, [private, public]) = serve_tls(&rig, ["private", "public"]).await;
    let run = async |host: &str, port: &Port, upstream: &str| {
        let command = check_command(&rig, &https(host, port), upstream, "");
        command.env("SSL_CERT_FILE", rig.dir().join("conf/public-ca.pem")).run().await
    };
    let ca_file = "ca_file = 'private-ca.pem'";

    run("127.0.0.1", &private, "").await.exits(1).says("issuer is unknown").says("`ca_file`");
    run("127.0.0.1", &private, ca_file).await.success().says("t/s: 2 at");
    run("127.0.0.1", &public, ca_file).await.success();
    run("localhost", &private, ca_file).await.exits(1).says("another name");
}
