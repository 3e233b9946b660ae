//! The parts of a server's URL: `SCHEME://USER:PASSWORD@HOST:PORT/DATABASE?NAME=VALUE&…`.

use percent_encoding::percent_decode_str;

use crate::{Failure, Result};

/// Each part is decoded, and empty if it is absent.
#[derive(Default, PartialEq, Eq)]
pub(crate) struct Url {
    pub user: String,
    pub password: String,
    pub host: String,
    pub port: String,
    pub database: String,
    pub options: Vec<(String, String)>,
}

impl Url {
    /// A password may hold `@` and `/` as they are, since people paste it in.
    pub fn parse(url: &str) -> Result<Url> {
        let malformed = || {
            Failure::cannot_connect(
                "its URL is not SCHEME://USER@HOST:PORT/DATABASE?NAME=VALUE; \
                 a password with a ? in it goes in the connection's `password`",
            )
        };
        let decode = |part: &str| percent_decode_str(part).decode_utf8_lossy().into_owned();
        let (_, rest) = url.trim().split_once("://").ok_or_else(malformed)?;
        let (rest, options) = rest.split_once('?').unwrap_or((rest, ""));
        let (login, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let (place, database) = rest.split_once('/').unwrap_or((rest, ""));
        let (host, port) =
            place.rsplit_once(':').filter(|_| !place.ends_with(']')).unwrap_or((place, ""));
        if !port.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(malformed());
        }
        let options = options.split('&').filter(|option| !option.is_empty()).map(|option| {
            let named = option.split_once('=').filter(|(name, _)| !name.contains('@'));
            named.map(|(name, value)| (decode(name), decode(value))).ok_or_else(malformed)
        });
        Ok(Url {
            user: decode(user),
            password: decode(password),
            host: decode(host.trim_matches(['[', ']'])),
            port: port.into(),
            database: decode(database),
            options: options.collect::<Result<_>>()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_may_be_pasted_or_encoded() {
        for password in ["p@ss/w%rd!", "p%40ss%2Fw%25rd%21"] {
            let url = Url::parse(&format!("x://etl:{password}@[::1]:5/shop?user=a@b")).unwrap();
            assert_eq!((&*url.user, &*url.password), ("etl", "p@ss/w%rd!"));
            assert_eq!((&*url.host, &*url.port, &*url.database), ("::1", "5", "shop"));
            assert_eq!(url.options, [("user".into(), "a@b".into())]);
        }
        assert!(Url::parse("x://").unwrap() == Url::default());
    }

    #[test]
    fn a_mistake_shows_no_part_of_the_url() {
        for url in ["x://etl:hun?ter2@host/db", "x://etl:12?hunter2@host/db?a=b", "x:hunter2"] {
            assert!(!Url::parse(url).err().unwrap().message.contains("hun"));
        }
    }
}
