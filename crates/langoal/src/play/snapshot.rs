//! An [`Actor`] as bytes, with its agent and its episodes.

use std::path::Path;

use candle_core::Device;
use fused_nn::generator;
use serde::{Deserialize, Serialize};

use super::actor::Row;
use super::{Actor, Player, PlayerState};
use crate::agent::Agent;
use crate::knowledge::Goal;
use crate::{Action, Error, Result, files};

const VERSION: u32 = 1;
/// What errors call the bytes.
const NAME: &str = "the actor's snapshot";
const PARTS: [&str; 5] = ["weights", "agent", "tensors", "guide", "state"];

/// An order's text, and how many more times it must happen.
type Order = (String, u32);

#[derive(Serialize, Deserialize)]
struct StoredRow {
    has_begun: bool,
    has_known_textures: bool,
    waiting: Option<Order>,
    order: Option<Order>,
    action: Action,
}

#[derive(Serialize, Deserialize)]
struct State {
    version: u32,
    player: PlayerState,
    rows: Vec<StoredRow>,
    greedy: bool,
}

fn damaged(reason: impl std::fmt::Display) -> Error {
    Error::damaged(Path::new(NAME), reason)
}

impl Actor {
    /// The agent, its episodes and its orders, for [`from_bytes`](Actor::from_bytes).
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let player = &self.player;
        let order = |goal: &Goal| Some((player.agent.vocabulary()?.text(goal.id).to_owned(), goal.count));
        let stored = |(index, row): (usize, &Row)| StoredRow {
            has_begun: row.has_begun,
            has_known_textures: row.has_known_textures,
            waiting: row.waiting.as_ref().and_then(order),
            order: player.order(index).and_then(order),
            action: player.last.actions[index].clone(),
        };
        let rows = self.rows.iter().enumerate().map(stored).collect();
        let mut state = Vec::new();
        ciborium::into_writer(
            &State { version: VERSION, player: player.state(), rows, greedy: player.protocol.greedy },
            &mut state,
        )
        .map_err(damaged)?;
        let [(_, weights), (_, description)] = player.agent.files()?;
        let guide = player.guide().map(|guide| guide.lock().save()).unwrap_or_default();
        let parts = [weights, description, files::tensor_bytes(&player.tensors())?, guide, state];
        let parts = PARTS.into_iter().zip(parts.map(ciborium::Value::Bytes));
        let mut bytes = Vec::new();
        ciborium::into_writer(&std::collections::BTreeMap::from_iter(parts), &mut bytes).map_err(damaged)?;
        Ok(bytes)
    }

    /// An actor on the CPU with the same future as the one that gave `bytes`.
    ///
    /// A guide cannot be stored, so `guided` must give the player a new one of the same kind, if it had one.
    pub fn from_bytes(bytes: &[u8], guided: impl FnOnce(Player) -> Result<Player>) -> Result<Self> {
        let parts: std::collections::BTreeMap<String, ciborium::Value> =
            ciborium::from_reader(bytes).map_err(damaged)?;
        let part = |name: &str| {
            parts.get(name).and_then(ciborium::Value::as_bytes).ok_or_else(|| damaged(format!("it lacks its {name}")))
        };
        let State { version, player: state, rows, greedy } =
            ciborium::from_reader(&part("state")?[..]).map_err(damaged)?;
        Error::require(version <= VERSION && !rows.is_empty(), || {
            format!("{NAME} has format version {version}, and this program reads up to version {VERSION}")
        })?;
        let agent = Agent::from_bytes(part("agent")?, part("weights")?, &Device::Cpu)?;
        let player = guided(Player::build(agent, rows.len(), generator(0, "actor"), false))?;
        let mut actor = player.into_actor();
        actor.set_greedy(greedy);
        let player = &mut actor.player;
        if let Some(guide) = player.guide() {
            guide.lock().restore(part("guide")?)?;
        }
        let mut restored = Vec::new();
        for (index, row) in rows.into_iter().enumerate() {
            let mut goal = |(text, count): Order| Ok::<_, Error>(Goal { count, ..player.read_order(&text, None)? });
            let waiting = row.waiting.map(&mut goal).transpose()?;
            if let Some(order) = row.order.map(&mut goal).transpose()? {
                player.give_orders(index, vec![order], true)?;
            }
            player.last.actions[index] = row.action;
            restored.push(Row { waiting, has_begun: row.has_begun, has_known_textures: row.has_known_textures });
        }
        // This comes last, since giving an order begins a segment.
        player.restore(state, &files::parse_tensors(part("tensors")?, Path::new(NAME))?)?;
        actor.rows = restored;
        Ok(actor)
    }
}
