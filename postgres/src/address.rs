//! A database's URL. No error here repeats any of it, since a password may be anywhere in a mistyped one.

use std::fmt::Write;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use runcore::{Error, Result};
use tokio_postgres::Config;
use tokio_postgres::config::Host;

use crate::tls::TlsOptions;

const DEFAULT_PORT: u16 = 5432;
const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// The parameters that the driver reads by itself.
const DRIVER_PARAMETERS: [&str; 18] = [
    "application_name",
    "channel_binding",
    "connect_timeout",
    "dbname",
    "host",
    "hostaddr",
    "keepalives",
    "keepalives_idle",
    "keepalives_interval",
    "keepalives_retries",
    "load_balance_hosts",
    "options",
    "password",
    "port",
    "sslnegotiation",
    "target_session_attrs",
    "tcp_user_timeout",
    "user",
];

/// How to reach a database. It is not `Debug`, so that it cannot be printed by mistake.
pub(crate) struct Address {
    pub config: Config,
    pub tls: TlsOptions,
    /// The URL without its password and parameters.
    pub name: String,
}

/// A URL without its password and parameters, for messages and output.
pub fn redacted(url: &str) -> String {
    Address::parse(url).map_or_else(|_| "postgres://…".into(), |address| address.name)
}

fn invalid(problem: impl AsRef<str>) -> Error {
    Error::invalid(format!("the database URL {}", problem.as_ref()))
}

fn decoded(text: &str) -> Result<String> {
    let decoded = percent_decode_str(text).decode_utf8().map_err(|_| invalid("has an escape that is not UTF-8"))?;
    Ok(decoded.into_owned())
}

impl Address {
    pub fn parse(url: &str) -> Result<Self> {
        let (_, rest) = url.trim().split_once("://").ok_or_else(|| invalid("must start with postgres://"))?;
        let (credentials, rest) = split_credentials(rest)?;
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));

        let mut tls = TlsOptions::from_environment()?;
        let mut for_driver = Vec::new();
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            let (key, value) = parameter.split_once('=').unwrap_or((parameter, ""));
            match key {
                "sslmode" => tls.mode = value.parse()?,
                "sslrootcert" => tls.root_certificates = Some(decoded(value)?.into()),
                "sslcert" => tls.certificate = Some(decoded(value)?.into()),
                "sslkey" => tls.key = Some(decoded(value)?.into()),
                _ if DRIVER_PARAMETERS.contains(&key) => for_driver.push(parameter.replace('@', "%40")),
                _ => {
                    let known = DRIVER_PARAMETERS.join(", ");
                    return Err(invalid(format!(
                        "has an unknown parameter; it takes sslmode, sslrootcert, sslcert, sslkey, {known}"
                    )));
                }
            }
        }

        let parsed = format!("postgres://{place}?{}", for_driver.join("&")).parse::<Config>();
        let mut config = parsed.map_err(|error| invalid(format!("has an {}", crate::failure::in_words(&error))))?;
        if let Some(credentials) = credentials {
            let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
            if !user.is_empty() {
                config.user(decoded(user)?);
            }
            if !password.is_empty() {
                config.password(Vec::from_iter(percent_decode_str(password)));
            }
        }
        tls.tighten_for_system_roots();
        config.ssl_mode(tls.mode.for_driver());
        fill_in_defaults(&mut config);
        Ok(Self { name: name_of(&config), config, tls })
    }

    pub fn connect_timeout(&self) -> Duration {
        let for_each_host = self.config.get_connect_timeout().copied().unwrap_or(DEFAULT_CONNECT_TIMEOUT);
        for_each_host.saturating_mul(self.config.get_hosts().len().max(1) as u32)
    }
}

/// Splits at the last `@` before the path, so that a password may have others.
fn split_credentials(rest: &str) -> Result<(Option<&str>, &str)> {
    let authority = &rest[..rest.find(['/', '?']).unwrap_or(rest.len())];
    let (credentials, after) = match authority.rfind('@') {
        Some(at) => (Some(&rest[..at]), &rest[at + 1..]),
        None => (None, rest),
    };
    // Otherwise the start of such a password would be taken for a host or port, and the rest for a database's name.
    let place = after.split('?').next().unwrap_or_default();
    if place.contains('@') {
        return Err(invalid("has an @ after its host; in a password or name, write / as %2F, ? as %3F and @ as %40"));
    }
    Ok((credentials, after))
}

fn fill_in_defaults(config: &mut Config) {
    if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
        config.host("localhost");
    }
    if let (None, Ok(user)) = (config.get_user(), std::env::var("PGUSER")) {
        config.user(user);
    }
    if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
        config.password(password);
    }
    if config.get_application_name().is_none() {
        config.application_name("runcore");
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(DEFAULT_CONNECT_TIMEOUT);
    }
}

fn name_of(config: &Config) -> String {
    let mut name = String::from("postgres://");
    if let Some(user) = config.get_user() {
        let _ = write!(name, "{user}@");
    }
    let _ = match config.get_hosts().first() {
        Some(Host::Tcp(host)) if host.contains(':') => write!(name, "[{host}]"),
        Some(Host::Tcp(host)) => write!(name, "{host}"),
        #[cfg(unix)]
        Some(Host::Unix(folder)) => write!(name, "{}", folder.to_string_lossy().replace('/', "%2F")),
        None => config.get_hostaddrs().iter().take(1).try_for_each(|address| write!(name, "{address}")),
    };
    let port = config.get_ports().first().unwrap_or(&DEFAULT_PORT);
    let _ = write!(name, ":{port}/{}", config.get_dbname().unwrap_or_default());
    name
}
