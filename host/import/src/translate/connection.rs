//! A database stage's login, as one of the project's connections.

use toml_edit::Table;

use super::flow::Flow;
use super::table::Put;
use super::{Outcome, expression, identifier};
use crate::Gap;
use crate::model::Properties;

/// The database that a stage type reaches, by a part of that type's name.
#[rustfmt::skip]
const PRODUCTS: [(&str, &str); 20] = [
    ("oracle", "oracle"), ("db2", "db2"), ("dashdb", "db2"), ("netezza", "netezza"), ("odbc", "odbc"),
    ("jdbc", "jdbc"), ("sqlsvr", "sqlserver"), ("sqlserver", "sqlserver"), ("azuresql", "sqlserver"),
    ("postgres", "postgres"), ("mysql", "mysql"), ("mariadb", "mysql"), ("snowflake", "snowflake"),
    ("teradataconnector", "teradata"), ("informix", "informix"), ("sybase", "sybase"),
    ("greenplum", "greenplum"), ("hiveconnector", "hive"), ("redshift", "redshift"), ("drsconnector", "odbc"),
];

pub fn product(stage_kind: &str) -> Option<&'static str> {
    let kind = stage_kind.to_ascii_lowercase();
    PRODUCTS.iter().find(|(part, _)| kind.contains(part)).map(|(_, product)| *product)
}

pub struct Connection {
    pub name: String,
    url: String,
    password: Option<String>,
}

impl Connection {
    pub fn table(&self) -> Table {
        let mut table = Table::new().with("url", &self.url);
        table.put_some("password", self.password.as_ref());
        table
    }
}

impl Flow<'_, '_> {
    /// The name of the connection, which stages with the same login share.
    pub fn connection(
        &mut self,
        stage: &str,
        product: &str,
        properties: &Properties,
    ) -> Outcome<String> {
        let saved = self
            .project
            .export
            .connections
            .iter()
            .find(|(name, _)| name == properties.text("dataconnection"));
        let layers = [Some(properties), saved.map(|(_, saved)| saved)];
        let login = layers.iter().flatten().flat_map(|layer| {
            [Some(*layer), layer.all("dboptionssel").next().map(|login| &login.children)]
        });
        // A connector also lists the paths of its login's properties, under their names.
        let login = login
            .flatten()
            .flat_map(|layer| &layer.0)
            .filter(|item| !item.value.starts_with("/Connection/"));
        let login = Properties(login.cloned().collect());
        let user = login.any(&["username", "user"]).unwrap_or_default();
        let (url, source) = self.url(stage, product, &login, user)?;
        expression::references(&url).iter().for_each(|(_, name)| _ = self.parameter(name));
        // References to one set repeat its name.
        let set = user
            .split_once('.')
            .map(|(set, _)| format!("{set}."))
            .filter(|set| source.starts_with(set));
        let stem = identifier(
            &[product, &source, user.trim_start_matches(&set.unwrap_or_default())].join(" "),
        );
        let password = login
            .get("password")
            .map(|written| self.secret(written, &format!("{}_PASSWORD", stem.to_uppercase())));
        let all = &mut self.project.connections;
        if let Some(same) = all.iter().find(|other| other.url == url && other.password == password)
        {
            return Ok(same.name.clone());
        }
        let numbered =
            (1..).map(|number| if number == 1 { stem.clone() } else { format!("{stem}_{number}") });
        let name = numbered
            .into_iter()
            .find(|name| all.iter().all(|other| other.name != *name))
            .unwrap_or_default();
        all.push(Connection { name: name.clone(), url, password });
        Ok(name)
    }

    /// The URL, and what it reaches.
    fn url(
        &mut self,
        stage: &str,
        product: &str,
        login: &Properties,
        user: &str,
    ) -> Outcome<(String, String)> {
        let (host, database) = (login.any(&["host", "hostname"]), login.text("database"));
        let at = if user.is_empty() { String::new() } else { format!("{user}@") };
        if let (Some(host), "postgres" | "mysql") = (host, product) {
            let port = login.get("port").map(|port| format!(":{port}")).unwrap_or_default();
            return Ok((
                format!("{product}://{at}{host}{port}/{database}"),
                format!("{host} {database}"),
            ));
        }
        if product == "jdbc" {
            let native = [
                ("jdbc:postgresql://", "postgres"),
                ("jdbc:mysql://", "mysql"),
                ("jdbc:mariadb://", "mysql"),
            ];
            let url = login
                .any(&["url", "jdbcurl"])
                .unwrap_or_default()
                .split(['?', ';'])
                .next()
                .unwrap_or_default();
            let found =
                native.iter().find_map(|(start, scheme)| Some((scheme, url.strip_prefix(start)?)));
            let (scheme, place) = found.ok_or_else(|| {
                Gap::new(
                    "a JDBC URL, in place of which ODBC needs a data source",
                    url.rsplit('@').next().unwrap_or_default(),
                )
            })?;
            return Ok((format!("{scheme}://{at}{place}"), place.into()));
        }
        let names = [
            "datasource",
            "datasourcename",
            "dsnname",
            "server",
            "dbname",
            "database",
            "connectionstring",
            "dataconnection",
        ];
        let source = login.any(&names).map(String::from).unwrap_or_else(|| {
            let source = identifier(&format!("{} {stage}", self.design.name));
            self.note(format!("The export does not say which database {stage} uses."));
            source
        });
        self.note(format!(
            "It needs the ODBC data source {source}, or another `url` in restage.toml."
        ));
        let user = if user.is_empty() { String::new() } else { format!(";UID={user}") };
        Ok((format!("odbc:DSN={source}{user}"), source))
    }
}
