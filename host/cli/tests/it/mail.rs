//! The `notify` and `wait_for_file` activities.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::project::{Done, Project, RESTAGE};

/// Answers one client as an SMTP server, until it asks for TLS or leaves. Returns all that it said.
fn converse(stream: impl Read + Write, offers: &str) -> String {
    let (mut stream, mut heard, mut in_mail) = (BufReader::new(stream), String::new(), false);
    loop {
        let mut line = String::new();
        if stream.read_line(&mut line).unwrap_or(0) == 0 {
            return heard;
        }
        heard += &line;
        let reply = match line.split_whitespace().next() {
            _ if in_mail && line != ".\r\n" => continue,
            Some("EHLO") => format!("250-test\r\n250 {offers}"),
            Some("STARTTLS") => "220 ready".into(),
            Some("AUTH") => "235 welcome".into(),
            Some("DATA") => "354 go on".into(),
            _ => "250 ok".into(),
        };
        in_mail = reply.starts_with("354");
        stream.get_mut().write_all(format!("{reply}\r\n").as_bytes()).ok();
        if reply.starts_with("220") {
            return heard;
        }
    }
}

/// Starts a server for the project, and returns what it hears in the clear, and then under TLS.
fn serve(
    project: &Project,
    user: &str,
    keys: &str,
    tls: Option<ServerConfig>,
) -> JoinHandle<(String, String)> {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    project.write("restage.toml", format!("name = \"test\"\n[mail]\nurl = \"smtp://{user}{address}\"\nfrom = \"etl@example.com\"\n{keys}"));
    thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        stream.write_all(b"220 test\r\n").unwrap();
        let clear = converse(&stream, if tls.is_some() { "STARTTLS" } else { "AUTH PLAIN" });
        let secure = tls.map(|tls| {
            converse(
                StreamOwned::new(ServerConnection::new(Arc::new(tls)).unwrap(), stream),
                "AUTH PLAIN",
            )
        });
        (clear, secure.unwrap_or_default())
    })
}

fn notifying(keys: &str) -> Project {
    let project = Project::new();
    let parameters = "[parameters]\nV = { type = \"string\", default = \"\" }";
    project.sequence("S", format!("{parameters}\n[activities.tell]\ntype = \"notify\"\n{keys}"));
    project
}

const INJECTION: &str = "V=x\r\nBcc: other@example.com";

#[test]
fn a_mail_has_its_recipients_text_and_attachments_and_no_other_header() {
    let project = notifying(
        "to = \"a@example.com; b@example.com\"\nsubject = \"Load #V#\"\nbody = \"done\\n.\\nreally\"\nattachments = [\"*.csv\"]",
    );
    project.write("bad.csv", "a\nb\n");
    let server = serve(&project, "", "", None);
    project.run("S", &["--param", INJECTION]);
    let (heard, _) = server.join().unwrap();
    for text in [
        "RCPT TO:<b@example.com>",
        "Subject: Load x Bcc: other@example.com\r\n",
        "done\r\n..\r\nreally",
        "filename=\"bad.csv\"",
        "YQpiCg==",
    ] {
        assert!(heard.contains(text), "{text} is not in {heard}");
    }
    assert_eq!((heard.matches("RCPT").count(), heard.contains("\nBcc")), (2, false));
}

#[test]
fn a_wrong_address_a_missing_attachment_or_a_server_that_is_down_fails() {
    let project = notifying("to = \"a@example.com#V#\"");
    project.fail("S", &[]).says(&["[mail]"]);
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    project.write(
        "restage.toml",
        format!("name = \"test\"\n[mail]\nurl = \"smtp://{address}\"\nfrom = \"etl@example.com\""),
    );
    project.fail("S", &["--param", INJECTION]).says(&["is not a mail address"]);
    project.fail("S", &[]).says(&["the mail was not sent", "refused"]);
    notifying("to = \"a@example.com\"\nattachments = \"gone.csv\"")
        .fail("S", &[])
        .says(&["gone.csv"]);
}

#[test]
fn a_password_is_sent_only_under_tls() {
    let project = notifying("to = \"a@example.com\"\nsubject = \"hello\"");
    let server = serve(&project, "etl@", "password = \"p@ss/w%rd\"", None);
    project.fail("S", &[]).says(&["STARTTLS"]);
    assert!(!server.join().unwrap().0.contains("AUTH"));

    let certify = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test \
                   -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    Done::of(project.program("sh").args(["-c", certify])).exits(0);
    let certificate = CertificateDer::from_pem_file(project.path("cert.pem")).unwrap();
    let key = PrivateKeyDer::from_pem_file(project.path("key.pem")).unwrap();
    #[expect(deprecated, reason = "the other provider needs CMake, and a long build")]
    let tls = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate], key)
        .unwrap();
    let server = serve(&project, "etl@", "password = \"p@ss/w%rd\"", Some(tls));
    Done::of(project.program(RESTAGE).args(["run", "S"]).env("SSL_CERT_FILE", "cert.pem")).exits(0);
    let (clear, secure) = server.join().unwrap();
    assert!(
        !clear.contains("AUTH")
            && secure.contains("AUTH PLAIN AGV0bABwQHNzL3clcmQ=")
            && secure.contains("Subject: hello"),
        "{secure}"
    );
}

#[test]
fn a_file_is_waited_for_until_the_timeout() {
    let project = Project::new();
    project.sequence(
        "S",
        "[activities.comes]\ntype = \"wait_for_file\"\npath = \"in/*.csv\"\n\
         [activities.goes]\ntype = \"wait_for_file\"\nafter = \"comes\"\npath = \"in/a.csv\"\nuntil = \"disappears\"\ntimeout = \"200ms\"\n\
         [activities.drop]\ntype = \"command\"\ncommand = \"sleep 0.2; mkdir in; touch in/a.csv\"",
    );
    project
        .fail("S", &[])
        .says(&["waiting for in/a.csv to disappear", "goes: it reached its timeout"]);
}

#[test]
fn an_empty_path_is_not_a_file_that_has_come() {
    let project = Project::new();
    project.sequence(
        "S",
        "[parameters]\nFILE = { default = '' }\n\
         [activities.comes]\ntype = 'wait_for_file'\npath = '#FILE#'",
    );
    project.fail("S", &[]).says(&["`path` is empty"]);
}
