//! A connection's settings, from its URL, the `PG*` variables and the password file, as in libpq.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use restage_data::suggestion;

use crate::tls::{Check, Tls};
use crate::url::Url;
use crate::{Address, Failure, Result};

/// What a URL may set after its `?`, and the variable that stands in for each.
const OPTIONS: [(&str, &str); 13] = [
    ("host", "PGHOST"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("application_name", "PGAPPNAME"),
    ("options", "PGOPTIONS"),
];

const CONNECT_SECONDS: u64 = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Encryption {
    Never,
    IfOffered,
    Always,
}

#[derive(Clone)]
pub(crate) struct Settings {
    /// A name, an address, or the folder of a Unix socket.
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) database: String,
    pub(super) user: String,
    pub(super) password: Option<String>,
    /// What to try, in order, for as long as the server's rules turn the login away.
    pub(super) encryption: &'static [Encryption],
    pub(super) tls: Tls,
    pub(super) connect_timeout: Duration,
    pub(super) application: String,
    pub(super) options: String,
}

impl Settings {
    pub(crate) fn new(address: &Address) -> Result<Settings> {
        let given = given(address)?;
        let get = |name: &str| given.get(name).map(String::as_str);
        let home = address.environment.iter().find(|(name, _)| name == "HOME");
        let file = |name: &str, usual: &str| match get(name) {
            Some(path) => Some(address.root.join(path)),
            None => home.map(|(_, home)| Path::new(home).join(usual)).filter(|path| path.exists()),
        };
        let user = get("user").map(String::from).or_else(|| std::env::var("USER").ok());
        let user = user.ok_or_else(|| Failure::cannot_connect("its URL names no user"))?;
        let system_roots = get("sslrootcert") == Some("system");
        let roots = file("sslrootcert", ".postgresql/root.crt").filter(|_| !system_roots);
        let mode = get("sslmode").unwrap_or(if system_roots { "verify-full" } else { "prefer" });
        let (encryption, check) = ssl_mode(mode, roots.is_some())?;
        let client = file("sslcert", ".postgresql/postgresql.crt")
            .zip(file("sslkey", ".postgresql/postgresql.key"));
        let mut settings = Settings {
            host: get("host").unwrap_or("localhost").into(),
            port: number(&given, "port")?.unwrap_or(5432),
            database: get("dbname").unwrap_or(&user).into(),
            user,
            password: get("password").map(String::from),
            encryption,
            tls: Tls { check, roots, client },
            connect_timeout: Duration::from_secs(match number::<u32>(&given, "connect_timeout")? {
                Some(0) => u32::MAX.into(),
                seconds => seconds.map_or(CONNECT_SECONDS, u64::from),
            }),
            application: get("application_name").unwrap_or("restage").into(),
            options: get("options").unwrap_or_default().into(),
        };
        if settings.password.is_none() {
            let lines = file("passfile", ".pgpass").and_then(|path| fs::read_to_string(path).ok());
            settings.password = lines.and_then(|lines| settings.password_in(&lines));
        }
        Ok(settings)
    }

    pub(super) fn socket_file(&self) -> Option<PathBuf> {
        let file = || Path::new(&self.host).join(format!(".s.PGSQL.{}", self.port));
        self.host.starts_with('/').then(file)
    }

    /// Each line of a password file is `HOST:PORT:DATABASE:USER:PASSWORD`, with `*` for any.
    fn password_in(&self, lines: &str) -> Option<String> {
        let host = if self.socket_file().is_some() { "localhost" } else { &self.host };
        let wanted = [host, &self.port.to_string(), &self.database, &self.user];
        lines.lines().find_map(|line| {
            let (mut fields, mut characters) = (vec![String::new()], line.chars());
            while let Some(character) = characters.next() {
                match character {
                    ':' => fields.push(String::new()),
                    '\\' => fields.last_mut()?.extend(characters.next()),
                    _ => fields.last_mut()?.push(character),
                }
            }
            let applies =
                fields.iter().zip(wanted).all(|(field, own)| field == "*" || field == own);
            fields.into_iter().nth(4).filter(|_| applies)
        })
    }
}

/// Each option that is set, by the strongest of the places that set it.
fn given(address: &Address) -> Result<HashMap<String, String>> {
    let url = Url::parse(&address.url)?;
    let known = || OPTIONS.iter().map(|(name, _)| *name);
    if let Some((name, _)) = url.options.iter().find(|(name, _)| known().all(|own| own != name)) {
        let help = suggestion(name, known());
        return Err(Failure::cannot_connect(format!("its URL has no option `{name}`; {help}")));
    }
    let variables = address.environment.iter().filter_map(|(variable, value)| {
        Some((OPTIONS.iter().find(|(_, own)| own == variable)?.0.to_owned(), value.clone()))
    });
    let parts = [
        ("host", url.host),
        ("port", url.port),
        ("dbname", url.database),
        ("user", url.user),
        ("password", url.password),
    ];
    let password = address.password.clone().map(|password| ("password".into(), password));
    let all = variables.chain(parts.map(|(name, value)| (name.into(), value))).chain(url.options);
    Ok(all.chain(password).filter(|(_, value)| !value.is_empty()).collect())
}

fn number<N: std::str::FromStr>(given: &HashMap<String, String>, name: &str) -> Result<Option<N>> {
    let mistake = |_| Failure::cannot_connect(format!("its {name} is not a number, or too large"));
    given.get(name).map(|text| text.parse().map_err(mistake)).transpose()
}

fn ssl_mode(mode: &str, has_roots: bool) -> Result<(&'static [Encryption], Check)> {
    use Encryption::{Always, IfOffered, Never};
    Ok(match mode {
        "disable" => (&[Never], Check::Nothing),
        "allow" => (&[Never, Always], Check::Nothing),
        "prefer" => (&[IfOffered, Never], Check::Nothing),
        "require" => (&[Always], if has_roots { Check::Issuer } else { Check::Nothing }),
        "verify-ca" if has_roots => (&[Always], Check::Issuer),
        // Anyone can get a certificate from one of the system's issuers.
        "verify-ca" => return Err(Failure::cannot_connect("verify-ca needs an sslrootcert file")),
        "verify-full" => (&[Always], Check::IssuerAndName),
        _ => {
            let modes = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];
            let help = suggestion(mode, modes);
            return Err(Failure::cannot_connect(format!("unknown sslmode `{mode}`; {help}")));
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(url: &str, environment: &[(&str, &str)]) -> Result<Settings> {
        let environment = environment.iter().map(|&(name, value)| (name.into(), value.into()));
        let (url, environment) = (url.into(), environment.collect());
        Settings::new(&Address { url, password: None, root: "/".into(), environment })
    }

    #[test]
    fn the_url_is_stronger_than_the_environment() {
        let environment = [("PGHOST", "far"), ("PGPORT", "6"), ("PGUSER", "etl")];
        let found = settings("postgres://near", &environment).unwrap();
        assert_eq!((&*found.host, found.port, &*found.database), ("near", 6, "etl"));
    }

    #[test]
    fn the_first_line_that_applies_gives_the_password() {
        let found = settings("postgres://etl@db/shop", &[]).unwrap();
        let lines = "# note\nother:*:*:*:no\ndb:5432:*:etl:a\\:b\\\\\n*:*:*:*:late";
        assert_eq!(found.password_in(lines).unwrap(), "a:b\\");
    }

    #[test]
    fn a_misspelt_option_is_not_ignored() {
        let message = |url| settings(url, &[]).err().unwrap().message;
        assert!(message("postgres://a@b?ssl_mode=require").contains("`sslmode`"));
        assert!(message("postgres://a@b?sslmode=required").contains("`require`"));
    }
}
