//! The project's plugins, and their offers as the project reads them.

use std::path::Path;
use std::sync::Arc;

use restage_project::{Catalog, Config, Offer, OfferKind};
use restage_sandbox::{Builtin, Grants, Kind, Plugins, ThirdParty};

pub fn plugins(builtin: &'static [Builtin], root: &Path, config: &Config) -> Plugins {
    Plugins::new(builtin).with(config.plugins.iter().map(|plugin| ThirdParty {
        name: plugin.name.clone(),
        path: root.join(&plugin.path),
        sha256: plugin.sha256.clone(),
        memory: plugin.memory,
        output: plugin.output,
        grants: Grants {
            read: plugin.read.iter().map(Into::into).collect(),
            write: plugin.write.iter().map(Into::into).collect(),
            connections: plugin.connections.clone(),
            commands: plugin.commands.clone(),
            http: plugin.http.iter().map(|host| host.to_lowercase()).collect(),
            env: plugin.env.clone(),
        },
    }))
}

pub struct Offers(pub Arc<Plugins>);

fn kind(kind: OfferKind) -> Kind {
    match kind {
        OfferKind::Stage => Kind::Stage,
        OfferKind::Activity => Kind::Activity,
    }
}

impl Catalog for Offers {
    fn names(&self, of: OfferKind) -> Vec<String> {
        self.0.names(kind(of)).into_iter().map(String::from).collect()
    }

    fn offer(&self, of: OfferKind, name: &str) -> anyhow::Result<Option<Offer>> {
        let offer = self.0.offer(kind(of), name)?;
        Ok(offer.map(|offer| Offer {
            schema: offer.schema.clone(),
            variables: offer.variables.clone(),
        }))
    }
}
