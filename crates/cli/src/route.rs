//! The way to the broker: through the API, or with `--direct` straight there.

use paceline_config::{Config, Watched};
use paceline_env::Env;
use paceline_messages::CorrelationId;
use paceline_producer::{
    Kinds,
    catalog::{self, TenantInfo},
};
use paceline_service::Fleet;

use crate::{
    client::{self, Api},
    output,
};

pub enum Route {
    Api(Api),
    Direct { fleet: Fleet, kinds: Kinds, id: CorrelationId, store_is_up: bool },
}

impl Route {
    pub async fn direct(config: Config, kinds: Kinds) -> anyhow::Result<Self> {
        let fleet = Fleet::connect(Env::real(), Watched::fixed(config), "paceline publish").await?;
        let store = fleet.store.check_tables().await;
        if let Err(error) = &store {
            output::remark(format_args!(
                "Going on without the store, so the workers will be the ones to skip stored slots: {error}"
            ));
        }
        Ok(Self::Direct { id: client::mint_id(&fleet.env), fleet, kinds, store_is_up: store.is_ok() })
    }

    pub fn id(&self) -> &CorrelationId {
        match self {
            Self::Api(api) => &api.id,
            Self::Direct { id, .. } => id,
        }
    }

    pub fn env(&self) -> &Env {
        match self {
            Self::Api(api) => &api.env,
            Self::Direct { fleet, .. } => &fleet.env,
        }
    }

    pub async fn tenants(&self) -> anyhow::Result<Vec<TenantInfo>> {
        match self {
            Self::Api(api) => api.tenants().await,
            Self::Direct { fleet, kinds, .. } => Ok(catalog::list(&fleet.config.current(), kinds, None)),
        }
    }
}
