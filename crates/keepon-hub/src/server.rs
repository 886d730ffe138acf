//! One connection, and the statements that are sent on it. None is prepared, since a pooler would lose it.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use keepon_store::hub::{Look, Tell};
use tokio::task::AbortHandle;
use tokio::time::timeout;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;
use tokio_postgres::{AsyncMessage, Client};

use crate::address::Address;
use crate::error::{Error, explain};
use crate::schema;

const CONNECT_PATIENCE: Duration = Duration::from_secs(15);

pub(crate) struct Server {
    client: Client,
    driver: AbortHandle,
    variable: String,
}

impl Drop for Server {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

impl Server {
    /// `on_notice` gets each notification's payload, and is dropped when the connection ends.
    pub async fn connect(address: &Address, on_notice: impl Fn(&str) + Send + 'static) -> Result<Self, Error> {
        let away = |cause| Error::Away { variable: address.variable.clone(), cause };
        let connecting = address.config.connect(address.tls.connector().map_err(away)?);
        let connected = timeout(CONNECT_PATIENCE, connecting).await.map_err(|_| away(no_answer(CONNECT_PATIENCE)))?;
        let (client, mut connection) = connected.map_err(|error| away(explain(&error)))?;
        let driver = tokio::spawn(async move {
            let mut messages = stream::poll_fn(move |context| connection.poll_message(context));
            while let Some(Ok(message)) = messages.next().await {
                if let AsyncMessage::Notification(notice) = message {
                    on_notice(notice.payload());
                }
            }
        });
        Ok(Self { client, driver: driver.abort_handle(), variable: address.variable.clone() })
    }

    fn away(&self, cause: String) -> Error {
        Error::Away { variable: self.variable.clone(), cause }
    }

    async fn within<T>(
        &self,
        patience: Duration,
        work: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T, Error> {
        timeout(patience, work)
            .await
            .map_err(|_| self.away(no_answer(patience)))?
            .map_err(|error| self.away(explain(&error)))
    }

    pub fn is_closed(&self) -> bool {
        self.client.is_closed()
    }

    /// Makes or migrates the tables, or refuses those of a newer keepon without writing to them.
    pub async fn prepare(&self) -> Result<(), Error> {
        let format = async {
            match self.client.query_typed_one("SELECT version FROM keepon.format", &[]).await {
                Err(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => Ok(0),
                row => row?.try_get(0),
            }
        };
        match self.within(CONNECT_PATIENCE, format).await? {
            found if found < schema::FORMAT as i32 => {
                self.within(CONNECT_PATIENCE * 8, self.client.batch_execute(&schema::migration())).await
            }
            found => self.refuse_newer(found),
        }
    }

    fn refuse_newer(&self, found: i32) -> Result<(), Error> {
        match found > schema::FORMAT as i32 {
            true => Err(Error::Newer { variable: self.variable.clone(), found, known: schema::FORMAT }),
            false => Ok(()),
        }
    }

    pub async fn listen(&self) -> Result<(), Error> {
        self.within(CONNECT_PATIENCE, self.client.batch_execute("LISTEN keepon")).await
    }

    /// Sends a notification that only shows listeners that they can hear.
    pub async fn sound(&self) -> Result<(), Error> {
        self.within(CONNECT_PATIENCE, self.client.batch_execute("NOTIFY keepon")).await
    }

    /// Returns the host's grant. Another machine may have migrated the tables since this one connected.
    pub async fn tell(&self, tell: &Tell, patience: Duration) -> Result<f64, Error> {
        let said = serde_json::to_string(tell).map_err(keepon_store::Error::HubRecord)?;
        let sql = "SELECT version, CASE WHEN version = $2 THEN keepon.tell($1::json) ELSE 0 END FROM keepon.format";
        // A second for each 100 kB, as of a large import.
        let patience = patience + Duration::from_secs(said.len() as u64 / 100_000);
        let ask = async {
            let row = self
                .client
                .query_typed_one(sql, &[(&said, Type::TEXT), (&(schema::FORMAT as i32), Type::INT4)])
                .await?;
            Ok((row.try_get(0)?, row.try_get(1)?))
        };
        let (format, granted) = self.within(patience, ask).await?;
        self.refuse_newer(format).map(|()| granted)
    }

    /// `None` if the hub does not know the machine.
    pub async fn look(
        &self,
        project: &str,
        machine: &str,
        after: i64,
        patience: Duration,
    ) -> Result<Option<Look>, Error> {
        let ask = async {
            let values = [(&project as _, Type::TEXT), (&machine as _, Type::TEXT), (&after as _, Type::INT8)];
            self.client
                .query_typed_one("SELECT keepon.look($1, $2, $3)", &values)
                .await?
                .try_get::<_, Option<String>>(0)
        };
        let look = self.within(patience, ask).await?.map(|json| serde_json::from_str(&json));
        Ok(look.transpose().map_err(keepon_store::Error::HubRecord)?)
    }
}

fn no_answer(patience: Duration) -> String {
    format!("it gave no answer in {} s", patience.as_secs())
}
