//! A player's sources of goals, and the order in which they have their say.

use std::sync::Arc;

use lang_guide::TextEncoder;

use crate::agent::Agent;
use crate::goals::{
    AdaptiveReset, Experiments, GoalSource, Orders, Reader, Request, SharedGuide, SharedReader, Situation, SkillChoice,
    expected_goals,
};
use crate::guide::goal_asked_for;
use crate::knowledge::Goal;
use crate::missions::Missions;
use crate::{Action, Error, Result};

#[derive(Clone)]
pub(crate) struct Sources {
    pub guide: Option<SharedGuide>,
    pub reader: Option<SharedReader>,
    /// For missions, if neither of those has one.
    pub encoder: Option<Arc<dyn TextEncoder>>,
    pub orders: Orders,
    pub missions: Missions,
    pub experiments: Experiments,
    pub skills: SkillChoice,
    pub reset: Option<AdaptiveReset>,
}

impl Sources {
    pub fn new(agent: &Agent, rows: usize) -> Self {
        Self {
            guide: None,
            reader: None,
            encoder: None,
            orders: Orders::new(rows),
            missions: Missions::new(if agent.follows_missions() { rows } else { 0 }),
            experiments: Experiments::default(),
            skills: SkillChoice::default(),
            reset: None,
        }
    }

    /// Renews the goals that are due after the latest steps, which `actions` led to.
    pub fn renew_goals(&mut self, actions: &[Action], now: &mut Situation) -> Result<()> {
        let Self { guide, reader, encoder, orders, missions, experiments, skills, reset } = self;
        orders.advance(now)?;
        if now.agent.follows_missions() {
            let reader = Reader { own: reader.as_ref(), guide: guide.as_ref(), encoder: encoder.as_deref() };
            return missions.source(orders, experiments, reader, actions).set_goals(&mut Vec::new(), now);
        }
        if now.agent.vocabulary().is_none() {
            return Ok(());
        }
        reset.iter_mut().try_for_each(|reset| reset.observe(now))?;
        let orders = &*orders;
        let advice = |requests: &mut Vec<Request>, now: &mut Situation| match guide {
            Some(guide) => guide.set_goals(requests, now),
            None if now.protocol.own_scenes => expected_goals(orders).set_goals(requests, now),
            None => no_advice(requests, now),
        };
        orders.around(experiments.around(skills.around(advice))).set_goals(&mut now.requests(), now)
    }

    /// The goal that `order` asks for. A text that is new to the agent is embedded by `encoder`, or else the guide's.
    pub fn read_order(&mut self, order: &str, agent: &mut Agent, encoder: Option<&dyn TextEncoder>) -> Result<Goal> {
        let kind = agent.config.agent;
        Error::require(kind.is_guided(), || format!("the {kind} agent follows no goals"))?;
        let reader = Reader { own: self.reader.as_ref(), guide: self.guide.as_ref(), encoder };
        if agent.follows_missions() {
            self.missions.read(order, true, &agent.spec, reader)?;
            return agent.knowledge.mission(order);
        }
        let granted = match agent.knowledge.reader_of(order).filter(|rules| rules.recognise(order).is_err()) {
            Some(rules) => goal_asked_for(&rules, order, |text| reader.read(text))?.ok(),
            None => None,
        };
        let encoder = encoder.or(self.guide.as_ref().and_then(|guide| guide.encoder.as_deref()));
        agent.knowledge.order(granted.as_deref().unwrap_or(order), encoder)
    }
}

/// Without a guide, a goal ends with its segment and none follows.
fn no_advice(requests: &[Request], now: &mut Situation) -> Result<()> {
    for request in requests.iter().filter(|request| !request.keeps_goal) {
        now.tracker.set_goals(request.row, Vec::new());
    }
    Ok(())
}
